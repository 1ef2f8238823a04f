// Package collections has the scheduler's containers. Unlike the standard library's, they allocate
// nothing for each element, and give memory back after a burst.
package collections

import "iter"

// List is a doubly linked list whose links live inside its elements.
type List[T any] struct {
	front, back *Link[T]
	len         int
}

// Link is an element's place in one List.
type Link[T any] struct {
	prev, next *Link[T]
	element    T
}

// Len returns the number of elements.
func (l *List[T]) Len() int { return l.len }

// Front returns the first element. The list must not be empty.
func (l *List[T]) Front() T { return l.front.element }

// Back returns the last element. The list must not be empty.
func (l *List[T]) Back() T { return l.back.element }

// All yields the elements in order. The list must not change meanwhile.
func (l *List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for link := l.front; link != nil; link = link.next {
			if !yield(link.element) {
				return
			}
		}
	}
}

// PushBack adds an element at the end, unless it is in the list already.
func (l *List[T]) PushBack(link *Link[T], element T) { l.insert(link, element, l.back, nil) }

// PushFront adds an element at the start, unless it is in the list already.
func (l *List[T]) PushFront(link *Link[T], element T) { l.insert(link, element, nil, l.front) }

// Remove takes an element out, if it is in the list.
func (l *List[T]) Remove(link *Link[T]) {
	if l.contains(link) {
		l.join(link.prev, link.next)
		link.prev = nil
		link.next = nil
		l.len--
	}
}

// Rotate moves the first element to the end, and returns it. The list must not be empty.
func (l *List[T]) Rotate() T {
	link := l.front
	if l.len > 1 {
		l.Remove(link)
		l.PushBack(link, link.element)
	}
	return link.element
}

func (l *List[T]) contains(link *Link[T]) bool {
	return link.prev != nil || l.front == link
}

func (l *List[T]) insert(link *Link[T], element T, prev, next *Link[T]) {
	if !l.contains(link) {
		link.element = element
		l.join(prev, link)
		l.join(link, next)
		l.len++
	}
}

func (l *List[T]) join(prev, next *Link[T]) {
	if prev == nil {
		l.front = next
	} else {
		prev.next = next
	}
	if next == nil {
		l.back = prev
	} else {
		next.prev = prev
	}
}
