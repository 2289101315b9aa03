package kubernetes

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

var errYAML = errors.New("it is not one YAML document without aliases, tags and repeated keys")

// fromYAML reads a document as the API server does, which is by YAML 1.1: `privileged: yes` is true.
func fromYAML(body []byte) (any, error) {
	var document, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(body))
	if decoder.Decode(&document) != nil || len(document.Content) != 1 || !errors.Is(decoder.Decode(&next), io.EOF) {
		return nil, errYAML
	}
	value, err := fromNode(document.Content[0])
	if err != nil {
		return nil, err
	}
	return wire.Decode(encode(value)) // for its limits
}

func fromNode(node *yaml.Node) (any, error) {
	if node.Kind == yaml.AliasNode || node.Style&yaml.TaggedStyle != 0 || node.ShortTag() == "!!merge" {
		return nil, errYAML
	}
	if node.Kind == yaml.ScalarNode && node.Style != 0 {
		return node.Value, nil
	}
	if node.Kind == yaml.ScalarNode {
		return plainScalar(node.Value), nil
	}
	items := make([]any, len(node.Content))
	for i, child := range node.Content {
		var err error
		items[i], err = fromNode(child)
		if err != nil {
			return nil, err
		}
	}
	if node.Kind == yaml.SequenceNode {
		return items, nil
	}
	object := map[string]any{}
	for i := 0; i < len(items); i += 2 {
		key := fmt.Sprint(items[i])
		if _, repeated := object[key]; repeated || node.Content[i].Kind != yaml.ScalarNode || items[i] == nil {
			return nil, errYAML
		}
		object[key] = items[i+1]
	}
	return object, nil
}

var yamlFloat = lazyregexp.Compile(`^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$`)

func plainScalar(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
		return true
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return false
	}
	if text[0] == '_' {
		return text
	}
	digits := strings.ReplaceAll(text, "_", "")
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return json.Number(strconv.FormatInt(n, 10))
	}
	if f, err := strconv.ParseFloat(digits, 64); err == nil && yamlFloat().MatchString(digits) {
		return json.Number(strconv.FormatFloat(f, 'f', -1, 64))
	}
	return text
}
