package session

import "github.com/rltool/rltool/internal/config"

// CheckExternals calls check with each program, server, tool's folder and secret that the options name, and with the
// flag that names it. These are what somebody else's run may not use unasked.
func CheckExternals(o *config.Options, check func(flag, what string) error) error {
	for _, named := range externals(o) {
		if err := check(named.Flag, named.What); err != nil {
			return err
		}
	}
	return nil
}
