// Package config declares each option once, and resolves what the user has left open. It starts and reads nothing.
package config
