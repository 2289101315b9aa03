package cli

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// releaseVersion is set by scripts/release.
var releaseVersion string

type version struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitzero"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func ownVersion() version {
	v := version{Version: releaseVersion, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(v.Version, build.Main.Version)
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	return v
}

func (a *app) versionCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	return func(context.Context, []string) error {
		v := ownVersion()
		if a.asJSON {
			return a.printJSON(v)
		}
		a.say("writehold %s (%s, %s)", v.Version, v.Go, v.Platform)
		return nil
	}
}
