//go:build embed

package main

import _ "embed"

// Copy the library into this folder before building.
//
//go:embed cudrv.dll
var embedded []byte

func init() { library = embedded }
