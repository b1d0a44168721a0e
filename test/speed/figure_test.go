//go:build external

package speed_test

import (
	"fmt"
	"strconv"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// A figure is one cell of the table. More is better only in a rate.
type figure struct {
	title, unit string
	value       float64
}

const perSecond = "/s"

// english groups digits in threes.
var english = message.NewPrinter(language.English)

func (f figure) String() string {
	if f.value < 100 {
		return strconv.FormatFloat(f.value, 'g', 2, 64) + f.unit
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f.value, 'e', 2, 64), 64)
	return english.Sprintf("%.0f%s", rounded, f.unit)
}

// printTable prints ZooKeeper's figures beside coordd's.
func printTable(theirs, ours []figure) {
	fmt.Println("\n| Workload | ZooKeeper | coordd | Better by |\n|---|---|---|---|")
	for i, f := range theirs {
		ratio := f.value / ours[i].value
		if f.unit == perSecond {
			ratio = 1 / ratio
		}
		fmt.Printf("| %s | %v | %v | %.1fx |\n", f.title, f, ours[i], ratio)
	}
}
