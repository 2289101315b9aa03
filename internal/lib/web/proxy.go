package web

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"
)

// CrossProxy has the proxy at the other end of conn connect it to address. If address
// is empty, it only makes conn ready for requests in absolute form. Trust may be nil.
func CrossProxy(conn net.Conn, via *url.URL, trust *tls.Config, address string) (net.Conn, error) {
	switch via.Scheme {
	case "socks5", "socks5h":
		dialer, err := proxy.FromURL(via, dialed{conn})
		if err == nil {
			_, err = dialer.Dial("tcp", address)
		}
		return conn, err
	case "https":
		config := cmp.Or(trust.Clone(), new(tls.Config))
		config.ServerName, config.NextProtos = via.Hostname(), []string{"http/1.1"}
		secured := tls.Client(conn, config)
		if err := secured.Handshake(); err != nil {
			return conn, err
		}
		conn = secured
	case "http":
	default:
		return conn, ErrProxyAddress
	}
	if address == "" {
		return conn, nil
	}
	head := fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n", address)
	if via.User != nil {
		head += "Proxy-Authorization: " + BasicAuthorization(via.User) + "\r\n"
	}
	if _, err := io.WriteString(conn, head+"\r\n"); err != nil {
		return conn, err
	}
	// The far end says nothing before it is spoken to, so the buffer takes only the proxy's answer.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxProxyAnswer)), nil)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered HTTP %d", response.StatusCode)
	}
	return conn, err
}

const maxProxyAnswer = 64 << 10

// ErrProxyAddress refuses a proxy of a kind that cannot be crossed.
var ErrProxyAddress = errors.New("the proxy in HTTP_PROXY or HTTPS_PROXY is not an http, https or socks5 URL")

// dialed hands the SOCKS client a connection that is already open.
type dialed struct{ conn net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.conn, nil }

// BasicAuthorization returns the Authorization value for the user of a URL.
func BasicAuthorization(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}
