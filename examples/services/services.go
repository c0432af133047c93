package main

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/collector"
)

// customerHeader stands in for authentication.
const customerHeader = "X-Customer"

var prices = map[string]int{"butter": 5, "truffles": 90, "caviar": 200}

// stockService answers with an item's price. Truffles take long to find.
func stockService() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items/{name}", func(w http.ResponseWriter, r *http.Request) {
		price, ok := prices[r.PathValue("name")]
		if !ok {
			http.NotFound(w, r)
			return
		} else if r.PathValue("name") == "truffles" {
			time.Sleep(450 * time.Millisecond)
		}
		collector.Record(r.Context(), activity.Activity{Type: activity.LogMessage, Message: "found " + r.PathValue("name")})
		_, _ = io.WriteString(w, strconv.Itoa(price))
	})
	return mux
}

// orderService takes orders on credit, and payments.
func orderService(stock *http.Client, stockURL string) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		status, price, err := call(r.Context(), stock, http.MethodGet, stockURL+"/items/"+url.PathEscape(r.URL.Query().Get("item")), "")
		if err != nil || status != http.StatusOK {
			http.Error(w, "that item is not in stock", http.StatusConflict)
			return
		}
		collector.SetProperty(r.Context(), "amount", price)
		_, _ = io.WriteString(w, collector.Conversation(r.Context()))
	})
	mux.HandleFunc("POST /payments", func(w http.ResponseWriter, r *http.Request) {
		amount, err := strconv.Atoi(r.URL.Query().Get("amount"))
		if err != nil || amount <= 0 {
			http.Error(w, "a payment needs an amount", http.StatusBadRequest)
			return
		}
		collector.SetProperty(r.Context(), "amount", strconv.Itoa(-amount))
	})
	return mux
}

func call(ctx context.Context, client *http.Client, method, target, customer string) (status int, body string, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, target, nil)
	if err != nil {
		return 0, "", err
	}
	request.Header.Set(customerHeader, customer)
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}
