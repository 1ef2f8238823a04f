package sluicetest

// ApplyTo is Apply for a process whose report the test makes up.
var ApplyTo = apply
