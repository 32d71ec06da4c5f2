package sandbox

import "context"

// SwitchTo upgrades to another chart and server. Like the pods of a rollout, each replica goes on running the old
// server until the caller stops and starts it.
func (a *Addon) SwitchTo(ctx context.Context, release Release, binary string) error {
	if err := a.cluster.HelmInstall(ctx, release); err != nil {
		return err
	}
	a.options.Release, a.options.Binary = release, binary
	_, err := a.readDeployment(ctx)
	return err
}
