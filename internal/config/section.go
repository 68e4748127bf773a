package config

// IsSection reports whether the option has a structure of its own, which its flag takes as YAML.
func (d Option) IsSection() bool { return d.Name != "" && d.Help == "" }
