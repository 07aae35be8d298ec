package keyfile

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"unicode/utf8"
)

const (
	blockType     = "PRIVATE KEY"
	byteOrderMark = "\uFEFF"
)

func encode(key ed25519.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}), nil
}

func decode(data []byte) (ed25519.PrivateKey, error) {
	block, rest := pem.Decode(bytes.TrimPrefix(data, []byte(byteOrderMark)))
	switch {
	case len(data) == 0:
		return nil, errors.New("the file is empty")
	case block == nil && !utf8.Valid(data):
		return nil, errors.New("the file is not PEM text in UTF-8")
	case block == nil:
		return nil, errors.New("the file holds no complete PEM block")
	case block.Type != blockType:
		return nil, fmt.Errorf("the PEM block is %.40q, not an unencrypted PKCS#8 %q", block.Type, blockType)
	}
	if second, _ := pem.Decode(rest); second != nil {
		return nil, errors.New("the file holds more than one PEM block")
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("the key is not valid PKCS#8: %w", err)
	}
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return nil, fmt.Errorf("the key is %T, not Ed25519", parsed)
	}
	return key, nil
}
