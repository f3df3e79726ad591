// A peer on Go's crypto/tls, with its defaults and a session cache. peer.c describes the commands.
package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

var commands = bufio.NewScanner(os.Stdin)
var last *tls.Config

func pattern(size int) []byte {
	made := make([]byte, size)
	for i := range made {
		made[i] = byte(i % 251)
	}
	return made
}

func configure(version, own, trust string) (*tls.Config, error) {
	if own == "again" {
		return last, nil
	}
	config := &tls.Config{ServerName: "a.test", ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	last = config
	if version == "TLSv1.2" {
		config.MaxVersion = tls.VersionTLS12
	}
	if own != "-" {
		identity, err := tls.LoadX509KeyPair(own, own)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{identity}
	}
	if trust != "-" {
		text, err := os.ReadFile(trust)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(text)
		config.ClientCAs, config.ClientAuth = config.RootCAs, tls.RequireAndVerifyClientCert
	}
	return config, nil
}

func perform(stream *tls.Conn, step string) error {
	switch step {
	case "receive":
		received, err := io.ReadAll(stream)
		if err != nil {
			return err
		}
		if !bytes.Equal(received, pattern(len(received))) {
			return fmt.Errorf("other bytes")
		}
		fmt.Println("received", len(received))
	case "shut":
		return stream.CloseWrite()
	case "wait":
		fmt.Println("waiting")
		commands.Scan()
	case "greet":
		if _, err := stream.Read(make([]byte, 1)); err != nil {
			return err
		}
		if stream.ConnectionState().DidResume {
			fmt.Println("resumed")
		} else {
			fmt.Println("full")
		}
	case "nap":
		time.Sleep(50 * time.Millisecond)
	default:
		size, err := strconv.Atoi(step)
		if err == nil {
			_, err = stream.Write(pattern(size))
		}
		return err
	}
	return nil
}

func converse(words []string) error {
	config, err := configure(words[2], words[3], words[4])
	if err != nil {
		return err
	}
	transport, err := net.Dial("tcp", "127.0.0.1:"+words[0])
	if err != nil {
		return err
	}
	defer transport.Close()
	stream := tls.Client(transport, config)
	if words[1] == "server" {
		stream = tls.Server(transport, config)
	}
	err = stream.Handshake()
	for _, step := range words[5:] {
		if err == nil {
			err = perform(stream, step)
		}
	}
	return err
}

func main() {
	for commands.Scan() {
		if err := converse(strings.Fields(commands.Text())); err != nil {
			fmt.Println("failed:", err)
		} else {
			fmt.Println("done")
		}
	}
}
