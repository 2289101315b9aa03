package hosts

import (
	"slices"
	"strings"
)

// PackageOf names what a command starts, without a version: the package of a runner such as npx or uvx,
// the image of `docker run`, or else the program itself.
func PackageOf(command []string) string {
	if len(command) == 0 {
		return ""
	}
	if p := fetched(command); p != nil {
		return strings.ToLower(p.Name)
	}
	command = command[programIndex(command):]
	program := programName(command[0])
	if run := slices.Index(command, "run"); run > 0 && (program == "docker" || program == "podman") {
		if image := imageIn(command[run+1:]); image != "" {
			return image
		}
	}
	return program
}

// runSwitches are the flags of `docker run` that take no value.
var runSwitches = []string{
	"--rm", "--init", "--interactive", "--tty", "--detach", "--privileged", "--read-only", "--quiet", "--sig-proxy",
	"--no-healthcheck", "--publish-all", "--oom-kill-disable",
}

func imageIn(words []string) string {
	for i := 0; i < len(words); i++ {
		word := words[i]
		switch shortValue := strings.TrimLeft(word, "-itdqP"); {
		case !strings.HasPrefix(word, "-"):
			image, _, _ := strings.Cut(word, "@")
			if tag := strings.LastIndexByte(image, ':'); tag > strings.LastIndexByte(image, '/') {
				return image[:tag]
			}
			return image
		case strings.Contains(word, "=") || slices.Contains(runSwitches, word):
		case strings.HasPrefix(word, "--") || len(shortValue) == 1:
			i++
		}
	}
	return ""
}
