package ipc

import (
	"bufio"
	"errors"
	"net"
	"os"
	"syscall"
)

// socketBufferBytes lets a whole batch wait in a socket, so that its sender can work on the next.
const socketBufferBytes = 2 * batchBytes

// Link is one process's end of the socket that a node and its worker share. It may be used concurrently.
type Link struct{ socket *net.UnixConn }

// NewLink returns the node's end of a new link, and the file of the other end for the worker to inherit.
func NewLink() (*Link, *os.File, error) {
	socket, other, err := socketPair()
	return &Link{socket}, other, err
}

// InheritLink returns the worker's end of a link.
func InheritLink(file *os.File) (*Link, error) {
	socket, err := adopt(file)
	return &Link{socket}, err
}

func socketPair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock() // No child may inherit a socket by accident: it would keep it open.
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	other := os.NewFile(uintptr(pair[1]), "sql worker")
	socket, err := adopt(os.NewFile(uintptr(pair[0]), "sql worker"))
	if err != nil {
		return nil, nil, errors.Join(err, other.Close())
	}
	return socket, other, nil
}

func adopt(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	socket := conn.(*net.UnixConn)
	return socket, socket.SetWriteBuffer(socketBufferBytes)
}

func newConn(socket *net.UnixConn) *Conn { return &Conn{socket, bufio.NewReader(socket)} }

// Open returns a new connection, whose other end the other process accepts.
func (l *Link) Open() (*Conn, error) {
	socket, other, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer other.Close()
	if _, _, err := l.socket.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(other.Fd())), nil); err != nil {
		socket.Close()
		return nil, ErrClosed
	}
	return newConn(socket), nil
}

// Serve calls handle, on a goroutine of its own, with each connection that the other process opens, and then closes it.
// It returns when either process closes the link.
func (l *Link) Serve(handle func(*Conn)) {
	control := make([]byte, syscall.CmsgSpace(4))
	for {
		size, controlSize, _, _, err := l.socket.ReadMsgUnix(make([]byte, 1), control)
		if err != nil || size == 0 {
			return
		}
		// If this process is out of descriptors the connection is lost, and its opener sees it closed.
		if socket, err := accept(control[:controlSize]); err == nil {
			go func() {
				conn := newConn(socket)
				defer conn.Close()
				handle(conn)
			}()
		}
	}
}

func accept(control []byte) (*net.UnixConn, error) {
	messages, err := syscall.ParseSocketControlMessage(control)
	if err != nil || len(messages) != 1 {
		return nil, ErrClosed
	}
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	if err != nil || len(descriptors) != 1 {
		return nil, ErrClosed
	}
	return adopt(os.NewFile(uintptr(descriptors[0]), "sql worker"))
}

// Close ends the link. Connections that are open stay so.
func (l *Link) Close() { _ = l.socket.Close() }
