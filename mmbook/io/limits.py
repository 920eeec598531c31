"""A memory budget that readers charge before they allocate."""

MAX_BYTES = 2 * 2**30


class TooLargeError(ValueError):
    """A file declares more data than the reader was allowed to hold."""


class Budget:
    """Bytes that one file may still take in memory."""

    def __init__(self, max_bytes: float) -> None:
        self.max_bytes = max_bytes
        self.spent = 0

    def check(self, n_bytes: int, what: str) -> None:
        """Refuse `what` if it does not fit in what is left."""
        if self.spent + n_bytes > self.max_bytes:
            raise TooLargeError(
                f"with {what} it would take {self.spent + n_bytes:,} bytes of memory, over the "
                f"limit of {self.max_bytes:,.0f}. Raise max_bytes if you have the memory."
            )

    def spend(self, n_bytes: int, what: str) -> None:
        """Charge for `what`, or refuse it."""
        self.check(n_bytes, what)
        self.spent += n_bytes

    def spend_on_matrix(self, shape: tuple[int, ...], n_values: int) -> None:
        """Charge for a matrix's values as float64, and for the working arrays along each side."""
        self.spend(
            8 * n_values + 64 * max(shape, default=0), f"a {' × '.join(map(str, shape))} matrix"
        )
