package sluice

import (
	"github.com/go-logr/logr"

	"github.com/sluice/sluice/internal/host/stock"
)

// GetLogger returns the stock logger. Through it, Sluice learns what a builder's For was given.
func (m *governingManager) GetLogger() logr.Logger {
	return stock.RememberingKind(m.Manager.GetLogger())
}
