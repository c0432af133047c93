package api

import "github.com/danielgtaylor/huma/v2"

func registerAnalytics(huma.API, Node) {}
