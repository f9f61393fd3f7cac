// Package crd carries the CRDs, so that a manifest can be checked against them with no API server.
package crd

import "embed"

// Bases holds one generated CRD in each file.
//
//go:embed bases/*.yaml
var Bases embed.FS
