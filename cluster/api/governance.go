package api

import "github.com/danielgtaylor/huma/v2"

func registerGovernance(huma.API, Node) {}
