package segment

import (
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
)

// A codec is Parquet's Zstandard, except that it also codes pages in which
// nothing repeats. That halves a column of random ids in hex.
type codec struct {
	compress.Codec
	encoder *zstd.Encoder
}

func newCodec() (codec, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(4*pageBytes), zstd.WithZeroFrames(true))
	return codec{&parquet.Zstd, encoder}, err
}

func (c codec) Encode(dst, src []byte) ([]byte, error) { return c.encoder.EncodeAll(src, dst[:0]), nil }
