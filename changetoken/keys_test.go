package changetoken_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writehold/writehold/changetoken"
)

// inProcess is a Transport that needs no network.
type inProcess http.HandlerFunc

func (handle inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	handle(answer, r)
	return answer.Result(), nil
}

const gatewayURL = "https://gateway.invalid"

func verify(v changetoken.Verifier, key ed25519.PrivateKey) error {
	_, err := v.Verify(context.Background(), sign(key, claimsFor("post", five)), "post", []byte(five))
	return err
}

func TestKeysAreCachedAndFetchedAtABoundedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var published atomic.Pointer[changetoken.KeySet]
		var fetches atomic.Int32
		gateway := &changetoken.Gateway{URL: gatewayURL + "/", Transport: inProcess(func(w http.ResponseWriter, r *http.Request) {
			fetches.Add(1)
			if r.URL.Path != changetoken.KeysPath || published.Load() == nil {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			json.NewEncoder(w).Encode(published.Load())
		})}
		v := changetoken.Verifier{Audience: audience, Keys: gateway.Keys, Redeem: redeemInMemory()}
		want := func(what string, key ed25519.PrivateKey, refusal error, total int32) {
			t.Helper()
			if err := verify(v, key); !errors.Is(err, refusal) || fetches.Load() != total {
				t.Errorf("%s: %v after %d fetches, want %v after %d", what, err, fetches.Load(), refusal, total)
			}
		}
		published.Store(keys)
		want("the first token", key, nil, 1)
		want("the second", key, nil, 1)

		public, next, _ := ed25519.GenerateKey(nil)
		began := time.Now()
		var flood sync.WaitGroup
		for range 20 {
			flood.Go(func() { want("an unknown key", next, changetoken.ErrInvalid, 2) })
		}
		flood.Wait()
		published.Store(&changetoken.KeySet{Issuer: keys.Issuer, Public: []ed25519.PublicKey{public}})
		want("a new key, right after the flood", next, nil, 3)
		if took := time.Since(began); took != 2*time.Second {
			t.Errorf("two fetches took %s", took)
		}
		want("a withdrawn key", key, changetoken.ErrInvalid, 4)

		published.Store(nil)
		want("while the gateway is down", next, nil, 4)
		time.Sleep(time.Minute)
		want("when the copy is old", next, changetoken.ErrUnavailable, 5)
	})
}

func TestRedeemTakesOnlyAConfirmation(t *testing.T) {
	for _, c := range []struct {
		url    string
		status int
		body   string
		want   error
	}{
		{gatewayURL, 200, `{"redeemed":"c1.1"}`, nil},
		{"http://127.0.0.1", 200, `{"redeemed":"c1.1"}`, nil},
		{gatewayURL, 409, `{"error":"spent"}`, changetoken.ErrSpent},
		{gatewayURL, 200, `{"redeemed":"c2.1"}`, changetoken.ErrUnavailable},
		{gatewayURL, 200, `{}`, changetoken.ErrUnavailable},
		{gatewayURL, 200, `<html>`, changetoken.ErrUnavailable},
		{gatewayURL, 307, `{"redeemed":"c1.1"}`, changetoken.ErrUnavailable},
		{"http://gateway.invalid", 200, `{"redeemed":"c1.1"}`, changetoken.ErrUnavailable},
		{"gateway.invalid", 200, `{"redeemed":"c1.1"}`, changetoken.ErrUnavailable},
	} {
		gateway := &changetoken.Gateway{URL: c.url, Transport: inProcess(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})}
		claims := claimsFor("post", five)
		claims.ID = "c1.1"
		v := changetoken.Verifier{Audience: audience, Keys: keys.Keys, Redeem: gateway.Redeem}
		if _, err := v.Verify(t.Context(), sign(key, claims), "post", []byte(five)); !errors.Is(err, c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestKeysFromAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.json")
	v := changetoken.Verifier{Audience: audience, Keys: changetoken.File(path), Redeem: redeemInMemory()}
	if err := verify(v, key); !errors.Is(err, changetoken.ErrUnavailable) || !strings.Contains(err.Error(), "writehold token keys") {
		t.Errorf("with no file: %v", err)
	}
	text, _ := json.MarshalIndent(keys, "", " ")
	for content, want := range map[string]string{
		"\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"): "<nil>",
		strings.Replace(string(text), `"x": "`, `"x": "AAAA`, 1):  changetoken.ErrInvalid.Error(),
		"\xff\xfe{\x00": "UTF-16",
		`{"keys":[]}`:   "names its issuer",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := verify(v, key); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v, want %s", content, err, want)
		}
	}
}

func TestVerifierFailsClosed(t *testing.T) {
	now := time.Now()
	slow := func(context.Context, string, *changetoken.Claims) error {
		now = now.Add(time.Hour)
		return nil
	}
	broken := func(context.Context, string, *changetoken.Claims) error { return errors.New("the disk is full") }
	for name, c := range map[string]struct {
		v    changetoken.Verifier
		want error
	}{
		"no audience":         {changetoken.Verifier{Keys: keys.Keys, Redeem: redeemInMemory()}, changetoken.ErrUnavailable},
		"no keys":             {changetoken.Verifier{Audience: audience, Redeem: redeemInMemory()}, changetoken.ErrUnavailable},
		"no redemption":       {changetoken.Verifier{Audience: audience, Keys: keys.Keys}, changetoken.ErrUnavailable},
		"a failed redemption": {changetoken.Verifier{Audience: audience, Keys: keys.Keys, Redeem: broken}, changetoken.ErrUnavailable},
		"a late redemption":   {changetoken.Verifier{Audience: audience, Keys: keys.Keys, Redeem: slow, Now: func() time.Time { return now }}, changetoken.ErrExpired},
	} {
		if err := verify(c.v, key); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnErrorNamesTheCallAndWhatDiffers(t *testing.T) {
	err := verify(changetoken.Verifier{Audience: "misspelt", Keys: keys.Keys, Redeem: redeemInMemory()}, key)
	for _, part := range []string{"call " + claimsFor("post", five).CallID, `"` + audience + `"`, `"misspelt"`} {
		if !errors.Is(err, changetoken.ErrOtherCall) || !strings.Contains(err.Error(), part) {
			t.Errorf("%v lacks %s", err, part)
		}
	}
}
