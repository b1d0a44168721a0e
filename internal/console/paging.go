package console

import (
	"net/http"
	"strconv"
	"unicode/utf8"
)

// These keep every answer small, whatever is in the tree.
const (
	pageSize      = 100
	maxPathBytes  = 4 << 10
	maxLabelBytes = 200
	maxDataBytes  = 64 << 10
)

// A page is the part of a list that starts at position From.
type page[T any] struct {
	From  int `json:"from"`
	Size  int `json:"size"`
	Total int `json:"total"`
	Items []T `json:"items"`
}

// position returns where the asker wants a page to start.
func position(r *http.Request) (int, error) {
	text := r.FormValue("from")
	if text == "" {
		return 0, nil
	}
	from, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, refusal{http.StatusBadRequest, "The position in the list must be a whole number."}
	}
	return int(from), nil
}

// pageOf gives the last page if the list has shrunk to end before from.
func pageOf[T any](from, total int, item func(position int) T) page[T] {
	if from >= total {
		from = max(0, total-1) / pageSize * pageSize
	}
	p := page[T]{From: from, Size: pageSize, Total: total, Items: []T{}}
	for i := from; i < min(total, from+pageSize); i++ {
		p.Items = append(p.Items, item(i))
	}
	return p
}

// head returns at most limit bytes from the start of text, and splits no character.
func head[T string | []byte](text T, limit int) string {
	if len(text) <= limit {
		return string(text)
	}
	end := limit
	for end > limit-utf8.UTFMax+1 && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end])
}

// clip is head, and marks the cut.
func clip[T string | []byte](text T, limit int) string {
	if len(text) > limit {
		return head(text, limit) + "…"
	}
	return string(text)
}
