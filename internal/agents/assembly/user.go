package assembly

import "github.com/rltool/rltool/rollout"

// openUser opens the simulated user's model: the one that the config file names, or else the base model.
// It returns an opener that gives agents that user under its name.
func (a *Agent) openUser(o Options, outside modelOpener) (_ modelOpener, err error) {
	a.User = o.User
	if o.Models.Has("", rollout.UserModel) {
		a.User.Policy, err = outside(rollout.UserModel)
	}
	return func(name string) (rollout.Policy, error) {
		if name == rollout.UserModel {
			return a.User, nil
		}
		return outside(name)
	}, err
}
