// Command small is the least that a hook written in Go can do: it reads an event, and answers it.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
)

func main() {
	var event map[string]any
	if err := json.NewDecoder(os.Stdin).Decode(&event); err != nil {
		log.Fatal(err)
	}
	fmt.Println("{}")
}
