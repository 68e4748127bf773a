"""rltool's worker. It holds the tensors; every decision is made in Go."""
