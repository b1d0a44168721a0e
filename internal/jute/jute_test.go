package jute_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"reflect"
	"runtime"
	"testing"

	"pgregory.net/rapid"

	"github.com/coordd/coordd/internal/jute"
)

type record struct {
	small       int32
	large       int64
	flag        bool
	null, empty []byte
	names       []string
}

func (r *record) code(c *jute.Codec) {
	jute.Int(c, &r.small)
	jute.Long(c, &r.large)
	jute.Bool(c, &r.flag)
	jute.Bytes(c, &r.null)
	jute.Bytes(c, &r.empty)
	jute.Strings(c, &r.names)
}

func TestLayout(t *testing.T) {
	want := record{small: -2, large: 1 << 32, flag: true, empty: []byte{}, names: []string{"é", ""}}
	encoder := jute.Encoder(nil)
	want.code(&encoder)
	encoded := encoder.Buffer()
	const layout = "fffffffe" + "0000000100000000" + "01" + "ffffffff" + "00000000" + "00000002" + "00000002c3a9" + "00000000"
	if got := hex.EncodeToString(encoded); got != layout {
		t.Errorf("encoded as %s, want %s", got, layout)
	}
	for cut := range len(encoded) + 1 {
		var got record
		decoder := jute.Decoder(encoded[:cut])
		got.code(&decoder)
		if whole := cut == len(encoded); whole != (decoder.Err() == nil) || whole && !reflect.DeepEqual(got, want) {
			t.Errorf("the first %d bytes decoded as %+v, error %v", cut, got, decoder.Err())
		}
	}
}

func TestClaimedLengthsAllocateNothing(t *testing.T) {
	claim := []byte{0x7f, 0xff, 0xff, 0xff, 1, 2, 3, 4}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	decoder := jute.Decoder(claim)
	jute.Strings(&decoder, new([]string))
	_, err := jute.NewFrameReader(bytes.NewReader(claim), 1<<31-1).Next()
	runtime.ReadMemStats(&after)
	if decoder.Err() == nil || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got errors %v and %v", decoder.Err(), err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

type choppedReader struct {
	io.Reader
	size func() int
}

func (r choppedReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), r.size())]) }

func TestFramesSurviveAnyChopping(t *testing.T) {
	const limit = 300_000
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOf(rapid.OneOf(rapid.IntRange(0, 2000), rapid.IntRange(0, limit))).Draw(t, "sizes")
		stream := jute.Encoder(nil)
		for i, size := range append(sizes, limit+1) {
			start := stream.BeginFrame()
			jute.Fixed(&stream, bytes.Repeat([]byte{byte(i)}, size))
			stream.EndFrame(start)
		}
		chops, reads := rapid.SliceOfN(rapid.IntRange(1, 1<<20), 1, 5).Draw(t, "chops"), 0
		frames := jute.NewFrameReader(choppedReader{bytes.NewReader(stream.Buffer()), func() int {
			reads++
			return chops[reads%len(chops)]
		}}, limit)
		for i, size := range sizes {
			ready, readsBefore := frames.Ready(), reads
			if frame, err := frames.Next(); err != nil || !bytes.Equal(frame, bytes.Repeat([]byte{byte(i)}, size)) {
				t.Fatalf("frame %d: got %d bytes and error %v, want %d bytes", i, len(frame), err, size)
			}
			if ready != (reads == readsBefore) {
				t.Fatalf("frame %d: Ready was %v, and Next made %d reads", i, ready, reads-readsBefore)
			}
		}
		if _, err := frames.Next(); !errors.As(err, new(*jute.FrameSizeError)) {
			t.Fatalf("a frame over the limit got %v", err)
		}
	})
}
