package main

import "testing"

func TestOnlyANearMissIsTakenForATypo(t *testing.T) {
	known := []string{"Order", "Orders", "Job", "id"}
	for word, want := range map[string]string{
		"Ordre": "Order", "order": "Order", "Orderss": "Orders", "ID": "id",
		"Order": "", "Orders": "", "OrderLine": "", "Log": "", "ip": "",
	} {
		if got, _ := typoOf(word, known); got != want {
			t.Errorf("%s is taken for %q, not %q", word, got, want)
		}
	}
}
