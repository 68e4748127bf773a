package main

// Each part outside the core is named here, and nowhere else.
func init() {
}
