package pyenv

import (
	"bufio"
	"net"
	"strings"
	"sync"
	"time"
)

// A door hands each connection to the episode whose key is its first line. It closes any other.
type door struct {
	listener net.Listener
	awaited  sync.Map // from a key to the channel for its connection
}

func openDoor() (*door, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	d := &door{listener: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go d.admit(conn)
		}
	}()
	return d, nil
}

func (d *door) port() int { return d.listener.Addr().(*net.TCPAddr).Port }

func (d *door) admit(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute)) // if either fails, so does reading
	// The process writes nothing more until it is asked, so the buffer holds only this line.
	line, _ := bufio.NewReader(conn).ReadSlice('\n')
	_ = conn.SetReadDeadline(time.Time{})
	if arrival, isAwaited := d.awaited.LoadAndDelete(strings.TrimSpace(string(line))); isAwaited {
		arrival.(chan net.Conn) <- conn
	} else {
		_ = conn.Close()
	}
}
