package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
)

const (
	tableStart = "<!-- bench/run writes from here -->\n"
	tableEnd   = "<!-- to here -->\n"
)

// table is the result of a run.
type table struct {
	lines []string
	// failures names what could not be measured.
	failures []string
}

// A comparison is one line of the table. Its target is how many times better Manto is meant to be, or 0 for none.
type comparison struct {
	work, peerName, unit string
	target               float64
	moreIsBetter         bool
}

// add leaves out a line that lacks a figure. Whatever failed to measure it is among the failures.
func (t *table) add(c comparison, peer, manto float64) {
	if peer == 0 || manto == 0 {
		return
	}
	ratio, target := peer/manto, ""
	if c.moreIsBetter {
		ratio = 1 / ratio
	}
	if c.target > 0 {
		if target = figure(c.target) + "x, met"; ratio < c.target {
			target = figure(c.target) + "x, **missed**"
		}
	}
	line := fmt.Sprintf("| %s | %s | %s %s | %s %s | %sx | %s |", c.work, c.peerName, figure(peer), c.unit, figure(manto), c.unit, figure(ratio), target)
	log.Println(line)
	t.lines = append(t.lines, line)
}

// figure rounds to the two or three digits that a rerun can be expected to come near.
func figure(x float64) string {
	digits := 2
	if x >= 99.5 {
		digits = 3
	}
	return humanize.Commaf(must(strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)))
}

func (t *table) String() string {
	processor := must(must(procfs.NewDefaultFS()).CPUInfo())[0].ModelName
	text := fmt.Sprintf("One run on %s: two cores (%s), %s.\n\n| Work | Peer | Peer's figure | Manto's | Manto is better by | Target |\n"+
		"|---|---|--:|--:|--:|---|\n%s\n", time.Now().Format(time.DateOnly), processor, runtime.Version(), strings.Join(t.lines, "\n"))
	if len(t.failures) > 0 {
		text += "\nThese failed, and their lines are missing: " + strings.Join(t.failures, "; ") + ".\n"
	}
	return text
}

func (t *table) writeInto(page string) error {
	before, rest, _ := strings.Cut(string(must(os.ReadFile(page))), tableStart)
	_, after, found := strings.Cut(rest, tableEnd)
	if !found {
		return fmt.Errorf("%s has no place for the table", page)
	}
	return os.WriteFile(page, []byte(before+tableStart+t.String()+tableEnd+after), 0o644)
}

func milliseconds(d time.Duration) float64 { return math.Max(float64(d.Microseconds())/1000, 0.001) }
