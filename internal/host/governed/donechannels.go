package governed

import (
	"context"
	"slices"
	"sync"
	"unsafe"
	"weak"
)

// minPruneLength spares short lists of channels a search for those that have been collected.
const minPruneLength = 64

// doneChannels makes the Done channels of one controller's reconciles.
//
// A stock reconcile's context ends with its controller, and goroutines that outlive the reconcile
// wait for that. context.WithCancel would keep every reconcile's context until then. So the channels
// are held weakly, and only those that someone still has are kept and closed.
type doneChannels struct {
	// mu guards byParent, and is held to close a channel.
	mu       sync.Mutex
	byParent map[<-chan struct{}]*channelList
}

// channelList holds the channels that end with one parent.
type channelList struct {
	channels []weakChannel
	// pruneAt is the length at which to drop those that have been collected.
	pruneAt int
}

// make returns a channel that is closed when the parent ends.
func (d *doneChannels) make(parent context.Context) chan struct{} {
	done := make(chan struct{})
	parentDone := parent.Done()
	if parentDone == nil {
		return done
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	list := d.byParent[parentDone]
	if list == nil {
		if d.byParent == nil {
			d.byParent = map[<-chan struct{}]*channelList{}
		}
		list = &channelList{pruneAt: minPruneLength}
		d.byParent[parentDone] = list
		context.AfterFunc(parent, func() { d.closeAll(parentDone) })
	}
	list.add(done)
	return done
}

// close may be called for a channel that is closed.
func (d *doneChannels) close(done chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	closeIfOpen(done)
}

func (d *doneChannels) closeAll(parentDone <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, channel := range d.byParent[parentDone].channels {
		if done := channel.value(); done != nil {
			closeIfOpen(done)
		}
	}
	delete(d.byParent, parentDone)
}

func closeIfOpen(done chan struct{}) {
	select {
	case <-done:
	default:
		close(done)
	}
}

func (l *channelList) add(done chan struct{}) {
	if len(l.channels) >= l.pruneAt {
		l.channels = slices.Clone(slices.DeleteFunc(l.channels, func(c weakChannel) bool { return c.value() == nil }))
		l.pruneAt = max(2*len(l.channels), minPruneLength)
	}
	l.channels = append(l.channels, weakChannelOf(done))
}

// weakChannel is a weak pointer to a channel itself, and not to a variable that holds one. A channel
// value is a pointer to the heap, but package weak takes only pointer types.
type weakChannel struct{ pointer weak.Pointer[byte] }

func weakChannelOf(channel chan struct{}) weakChannel {
	return weakChannel{weak.Make(*(**byte)(unsafe.Pointer(&channel)))}
}

// value returns nil once the channel has been collected.
func (w weakChannel) value() chan struct{} {
	pointer := w.pointer.Value()
	return *(*chan struct{})(unsafe.Pointer(&pointer))
}
