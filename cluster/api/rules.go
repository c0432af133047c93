package api

import "github.com/danielgtaylor/huma/v2"

func registerRules(huma.API, Node) {}
