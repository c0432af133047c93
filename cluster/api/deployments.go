package api

import "github.com/danielgtaylor/huma/v2"

func registerDeployments(huma.API, Node) {}
