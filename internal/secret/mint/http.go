package mint

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/lib/web"
)

// ServeKeys answers at changetoken.KeysPath.
func (m Mint) ServeKeys(w http.ResponseWriter, r *http.Request) {
	if keys, err := m.Keys(r.Context(), ""); err != nil {
		refuse(w, err)
	} else {
		answer(w, http.StatusOK, keys)
	}
}

// ServeRedeem answers at changetoken.RedeemPath. The token is all the authentication there is.
func (m Mint) ServeRedeem(w http.ResponseWriter, r *http.Request) {
	if claims, err := m.Redeem(r.Context(), r.Header.Get(changetoken.Header)); err != nil {
		refuse(w, err)
	} else {
		answer(w, http.StatusOK, changetoken.Redemption{Redeemed: claims.ID})
	}
}

func refuse(w http.ResponseWriter, err error) {
	status, refusal := http.StatusForbidden, changetoken.RefusalOf(err)
	switch refusal {
	case changetoken.ErrSpent:
		status = http.StatusConflict
	case changetoken.ErrUnavailable:
		status = http.StatusServiceUnavailable
	}
	answer(w, status, changetoken.Redemption{Refusal: refusal})
}

func answer(w http.ResponseWriter, status int, body any) {
	text, _ := json.Marshal(body) // only keys and strings
	web.Reply(w, status, text)
}
