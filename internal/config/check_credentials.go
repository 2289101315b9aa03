package config

import (
	"fmt"
	"slices"
	"strings"
)

// framingHeaders are set by the transport, and can carry no credential.
var framingHeaders = []string{
	"accept", "accept-encoding", "connection", "content-length", "content-type", "expect", "host", "last-event-id", "transfer-encoding", "upgrade",
}

func (c *checker) checkCredentials(serverPath []string, server Server) {
	path := below(serverPath, "credentials")
	for use, credential := range server.Credentials.All() {
		path := below(path, use)
		c.checkProvider(path, credential)
		if credential.Exchange != nil && !c.damaged {
			c.checkExchange(below(path, "exchange"), credential.Exchange)
		}
		if credential.Kubeconfig != nil && !server.IsSite() {
			c.fail(below(path, "kubeconfig"), "a kubeconfig is the credential of a site", "add site and speaks: [kubernetes]")
		}
		if credential.ChangeToken != nil { // it has a delivery of its own
			c.checkChangeToken(below(path, "change_token"), use, credential)
		} else {
			c.checkDelivery(path, server, credential)
		}
		c.checkKeptFromArguments(serverPath, server, credential)
	}
	if server.Shared && server.Credentials.PerRequester() {
		c.warn(below(serverPath, "shared"), "each requester reads with a token of their own, so no connection is shared", "remove shared")
	}
	if read := server.Credentials.Read; read != nil {
		c.checkOneRead(below(path, UseRead), server, read)
	}
}

func (c *checker) checkProvider(path []string, credential *Credential) {
	named := 0
	for _, set := range []bool{
		credential.Secret != "", credential.Command != nil, credential.Vault != nil, credential.Exchange != nil,
		credential.GitHubApp != nil, credential.ChangeToken != nil, credential.Kubeconfig != nil,
		credential.GitHelper != "",
	} {
		if set {
			named++
		}
	}
	const choice = "give one of secret, command, git_helper, vault, exchange, github_app, change_token and kubeconfig"
	switch {
	case named > 1:
		c.fail(path, "a credential has more than one provider", choice)
	case named == 0 && !c.damaged:
		c.fail(path, "a credential has no provider", choice)
	case credential.Command != nil && credential.Command[0] == "":
		c.fail(below(path, "command"), "the command's program is empty", "start the list with the program's name")
	}
	for _, word := range credential.Command {
		c.checkReferences(below(path, "command", word), word)
		if strings.Contains(word, "${secret:") || strings.Contains(word, "${file:") {
			c.fail(below(path, "command", word), "every user of the machine can read a program's arguments", "have the program read the secret itself")
		}
	}
}

func (c *checker) checkDelivery(path []string, server Server, credential *Credential) {
	switch {
	case len(credential.Env) > 0 && len(credential.Headers) > 0:
		c.fail(path, "a credential has both env and headers", "keep env for a command, or headers for a url")
	case server.URL != "" && len(credential.Env) > 0:
		c.fail(below(path, "env"), "env is for a command, and is not sent to a url", "write headers, or leave it out to send a bearer token")
	case server.Command != nil && credential.Templates(false) == nil && !c.damaged:
		c.fail(path, "nothing says which variable the program takes this credential in", `write it like env: {API_TOKEN: "{token}"}; headers are for a url`)
	}
	for name := range credential.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			c.fail(below(path, "env", name), "a variable's name is empty or holds =", `write NAME: "{token}"`)
		}
	}
	c.checkNames(below(path, "headers"), names(credential.Headers))
	for name, template := range credential.Headers {
		c.checkHeader(path, name, template)
		if lower := strings.ToLower(name); slices.Contains(framingHeaders, lower) || strings.HasPrefix(lower, "mcp-") {
			c.fail(below(path, "headers", name), name+" belongs to the protocol", "use the header that the server's manual names")
		}
	}
	c.checkTemplates(below(path, "env"), credential.Env, credential)
	c.checkTemplates(below(path, "headers"), credential.Headers, credential)
}

func (c *checker) checkTemplates(path []string, templates map[string]string, credential *Credential) {
	onlyToken := credential.Vault == nil && credential.Command == nil && credential.GitHelper == ""
	filled := len(templates) == 0
	for name, template := range templates {
		path := below(path, name)
		c.checkReferences(path, template)
		literal := reference().ReplaceAllString(template, "")
		if shellVariable().MatchString(literal) || strings.Contains(literal, "{{") {
			c.fail(path, name+" is not a template", "write a field of the credential as {token}, and a variable as ${env:NAME}")
		}
		for _, field := range TemplateField().FindAllString(literal, -1) {
			filled = true
			if onlyToken && field != "{token}" {
				c.fail(path, fmt.Sprintf("this provider has no field %s", field), "write {token}")
			}
		}
	}
	if !filled {
		c.fail(path, "no value here holds the credential", `put {token} or another {field} in one, in quotes`)
	}
}

// checkKeptFromArguments refuses a command line that would hold a credential, or that expects to.
func (c *checker) checkKeptFromArguments(path []string, server Server, credential *Credential) {
	fields := []string{"{token}", "{password}"}
	if credential.Secret != "" {
		fields = append(fields, credential.Secret)
	}
	for _, word := range server.Command {
		if slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(word, field) }) {
			c.fail(below(path, "command", word), "a credential is never put in arguments, which every user of the machine can read", "pass it in the credential's env")
		}
	}
}

// checkOneRead refuses a read credential that would silently displace another.
func (c *checker) checkOneRead(path []string, server Server, read *Credential) {
	for name := range read.Env {
		if _, both := server.Env[name]; both {
			c.fail(below(path, "env", name), name+" is also in the server's own env", "remove it there")
		}
	}
	if server.Command != nil {
		return
	}
	for name := range read.Templates(true) {
		if slices.ContainsFunc(names(server.Headers), func(own string) bool { return strings.EqualFold(own, name) }) {
			c.fail(path, name+" is also in the server's own headers", "remove it there")
		}
		if server.OAuth != nil && read.Exchange == nil && strings.EqualFold(name, "Authorization") {
			c.fail(path, "both oauth and the read credential would sign reads in", "keep one")
		}
	}
}
