package credential

import (
	"fmt"
	"testing"
)

func TestHoldsOutlastPassingTokensAndThenMakeRoom(t *testing.T) {
	var held Held
	hidden := func(text string) bool { return held.Hide(text) != text }
	churn := func() {
		for i := range 3 * maxTokens {
			held.Hold(fmt.Sprintf("one-call-%06d", i))()
		}
	}
	held.Hold("lasting-secret")()
	held.Add("lasting-secret")
	held.Hold("lasting-secret")()
	first, second := held.Hold("held-by-two"), held.Hold("held-by-two")
	first()
	first()
	churn()
	if !hidden("held-by-two") || !hidden("lasting-secret") || len(held.all()) != maxTokens+2 {
		t.Fatalf("%d are held, and not the right ones", len(held.all()))
	}
	second()
	if !hidden("held-by-two") {
		t.Error("a late echo of a released credential would pass")
	}
	churn()
	if hidden("held-by-two") || !hidden("lasting-secret") {
		t.Error("the wrong one was forgotten")
	}
}
