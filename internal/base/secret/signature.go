package secret

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
)

// Sign returns a signature of a value, which only this user on this machine can make. A stored file carries one
// beside the programs and servers that it names, so that they are not taken on trust from a file made elsewhere.
// It is empty where the user has no folder for settings that can be written.
func Sign(value any) string {
	if signingKey() == nil {
		createSigningKey()
	}
	return signature(value)
}

// Signed reports whether this user made the signature, of this value.
func Signed(value any, stored string) bool {
	return stored != "" && hmac.Equal([]byte(stored), []byte(signature(value)))
}

func signature(value any) string {
	key := signingKey()
	if key == nil {
		return ""
	}
	mac := hmac.New(sha256.New, key)
	if err := json.NewEncoder(mac).Encode(value); err != nil {
		return ""
	}
	return hex.EncodeToString(mac.Sum(nil))
}

func signingKeyPath() (string, error) {
	folder, err := os.UserConfigDir()
	return filepath.Join(folder, "rltool", "signing-key"), err
}

func signingKey() []byte {
	path, err := signingKeyPath()
	if err != nil {
		return nil
	}
	key, err := os.ReadFile(path)
	if err != nil || len(key) == 0 {
		return nil
	}
	return key
}

// createSigningKey ignores errors: without a key nothing is signed, and so nothing is trusted.
func createSigningKey() {
	path, err := signingKeyPath()
	if err != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	// Of two processes that start together, only the first writes one.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.WriteString(rand.Text())
}
