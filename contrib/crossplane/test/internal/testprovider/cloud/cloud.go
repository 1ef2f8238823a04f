// Package cloud simulates the service behind the test provider, and measures the calls that it gets.
package cloud

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// Verb is a kind of request.
type Verb string

// The verbs. All but Read count as calls.
const (
	Read   Verb = "read"
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
)

// Item is what the cloud stores. The cloud picks its ID, so a repeated create makes a second one.
type Item struct {
	ID, Name string
	Size     int64
}

// Call is one create, update or delete.
type Call struct {
	Verb Verb
	Name string
	// End is zero while the call runs.
	Start, End time.Time
	// InFlight is how many calls ran as this one started, itself included.
	InFlight int
}

// Behavior runs inside each request, before it takes effect. It may block, fail or panic.
type Behavior func(ctx context.Context, verb Verb, name string) error

// Cloud is safe for concurrent use. Its zero value is empty, and answers at once.
type Cloud struct {
	// Renames gives an item a new ID at each update. Set it before the first request.
	Renames bool

	mu       sync.Mutex
	behavior Behavior
	linger   Behavior
	items    map[string]Item
	calls    []Call
	inFlight int
	reads    int
	lastID   int
}

// Behave sets how the requests that start from now on behave.
func (c *Cloud) Behave(behavior Behavior) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.behavior = behavior
}

// Linger sets what runs in each call after it has taken effect, as a wait for a new item to be ready does.
func (c *Cloud) Linger(behavior Behavior) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.linger = behavior
}

// Read returns the stored item with the wanted one's ID.
func (c *Cloud) Read(ctx context.Context, wanted Item) (item Item, found bool, err error) {
	c.mu.Lock()
	c.reads++
	behavior := c.behavior
	item, found = c.items[wanted.ID]
	c.mu.Unlock()
	if behavior != nil {
		err = behavior(ctx, Read, wanted.Name)
	}
	return item, found, err
}

// Write creates, updates or deletes an item, and returns it. A new item has an ID even if the call then fails.
func (c *Cloud) Write(ctx context.Context, verb Verb, item Item) (Item, error) {
	behavior, end := c.begin(verb, item.Name)
	defer end()
	if behavior != nil {
		if err := behavior(ctx, verb, item.Name); err != nil {
			return item, err
		}
	}
	item, linger := c.store(verb, item)
	if linger != nil {
		return item, linger(ctx, verb, item.Name)
	}
	return item, nil
}

func (c *Cloud) store(verb Verb, item Item) (stored Item, linger Behavior) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.items == nil {
		c.items = map[string]Item{}
	}
	renames := verb == Update && c.Renames
	if renames {
		delete(c.items, item.ID)
	}
	if verb == Create || renames {
		c.lastID++
		item.ID = fmt.Sprintf("id-%d", c.lastID)
	}
	if verb == Delete {
		delete(c.items, item.ID)
	} else {
		c.items[item.ID] = item
	}
	return item, c.linger
}

func (c *Cloud) begin(verb Verb, name string) (behavior Behavior, end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight++
	index := len(c.calls)
	c.calls = append(c.calls, Call{Verb: verb, Name: name, Start: time.Now(), InFlight: c.inFlight})
	return c.behavior, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.inFlight--
		c.calls[index].End = time.Now()
	}
}

// Calls returns the calls with a verb, in the order of their starts.
func (c *Cloud) Calls(verb Verb) []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.calls), func(call Call) bool { return call.Verb != verb })
}

// InFlight returns the number of calls that run.
func (c *Cloud) InFlight() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inFlight
}

// Reads returns the number of reads so far.
func (c *Cloud) Reads() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reads
}

// Len returns the number of stored items.
func (c *Cloud) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.items)
}

// Named returns the stored items that have a name.
func (c *Cloud) Named(name string) []Item {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(c.items)), func(item Item) bool { return item.Name != name })
}

// Peak returns the most calls that ran at the start of any of these.
func Peak(calls []Call) int {
	peak := 0
	for _, call := range calls {
		peak = max(peak, call.InFlight)
	}
	return peak
}
