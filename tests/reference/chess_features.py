"""A chess net's inputs, worked out in NumPy from the definitions alone."""

from dataclasses import dataclass

import numpy as np

# The features of nnue-pairwise, here named "buckets", are chess768 with these king buckets.
KING_BUCKETS = [0, 1, 2, 3, 4, 4, 5, 5] + [6] * 4 + [7] * 4 + [8] * 8 + [9] * 8
SIZES = {"chess768": 768, "buckets": 7680, "halfkp": 41024, "halfkav2_hm": 22528}
BULLET = np.dtype(
    [("occupied", "u1", 8), ("pieces", "u1", 16), ("score", "<i2"), ("result", "u1"), ("", "u1", 5)]
)


@dataclass
class Positions:
    """`pieces` is (rows, 64) of 2 × kind + colour, with -1 for an empty square."""

    pieces: np.ndarray
    black_moves: np.ndarray

    @classmethod
    def of_boards(cls, boards):
        pieces = np.full((len(boards), 64), -1)
        for row, board in enumerate(boards):
            for square, piece in board.piece_map().items():
                pieces[row, square] = 2 * (piece.piece_type - 1) + (not piece.color)
        return cls(pieces, np.array([not board.turn for board in boards]))

    @classmethod
    def of_bullet(cls, records):
        occupied = np.unpackbits(records["occupied"], axis=1, bitorder="little").astype(bool)
        nibbles = np.stack([records["pieces"] & 15, records["pieces"] >> 4], 2).reshape(-1, 32)
        codes = nibbles[np.arange(32) < occupied.sum(1, keepdims=True)]
        pieces = np.full(occupied.shape, -1)
        pieces[occupied] = 2 * (codes & 7) + (codes >> 3)
        return cls(pieces, np.zeros(len(records), bool))

    def counts(self):
        return (self.pieces >= 0).sum(1)

    def view(self, features, of_mover, king_buckets=(0,) * 64, mirror=False):
        """Return (rows, 64) of table rows, with -1 where there is none."""
        if features == "buckets":
            return self.view("chess768", of_mover, KING_BUCKETS, mirror=True)
        colour = (self.black_moves == of_mover).astype(int)[:, None]
        king = (self.pieces == 10 + colour).argmax(1)[:, None]
        square, kind, enemy = np.arange(64), self.pieces // 2, self.pieces % 2 ^ colour
        if features == "chess768":
            flip = 56 * colour ^ 7 * (mirror & (king % 8 > 3))
            seen = king ^ flip
            bucket = np.array(king_buckets)[seen // 8 * (len(king_buckets) // 8) + seen % 8]
            rows = 768 * bucket + 384 * enemy + 64 * kind + (square ^ flip)
        elif features == "halfkp":
            flip = 63 * colour
            rows = 641 * (king ^ flip) + 1 + 64 * (2 * kind + enemy) + (square ^ flip)
            rows[kind == 5] = -1
        else:
            flip = 56 * colour ^ 7 * (king % 8 < 4)
            bucket = 4 * (7 - (king ^ flip) // 8) + 7 - (king ^ flip) % 8
            rows = 704 * bucket + 64 * np.minimum(2 * kind + enemy, 10) + (square ^ flip)
        return np.where(self.pieces >= 0, rows, -1)

    def inputs(self, features):
        """Return a batch for a preset."""
        batch = {
            "board.mover": self.view(features, True),
            "board.other": self.view(features, False),
        }
        if features in ("halfkav2_hm", "buckets"):
            batch["board.bucket"] = (self.counts() - (2 if features == "buckets" else 1)) // 4
        return batch


def shared_rows(features):
    """Return (rows, 1 or 2): the rows that factorisation adds to each."""
    row = np.arange(SIZES[features])
    if features == "buckets":
        return row[:, None] % 768
    if features == "halfkp":
        return np.stack([(row % 641 - 1) % 640, 640 + row // 641], 1)
    bucket, within = np.divmod(row, 704)
    own_king = 8 * (7 - bucket // 4) + 7 - bucket % 4
    return (within + 64 * ((within >= 640) & (within - 640 != own_king)))[:, None]
