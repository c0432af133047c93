package api

import "github.com/danielgtaylor/huma/v2"

func registerActivity(huma.API, Node) {}
