"""What is known of a file while it is being read."""

from dataclasses import dataclass, field

from pacsquared._reading.files.options import ReadOptions


@dataclass
class Origin:
    """Each stage of reading adds what it finds, and the next table to be made carries it."""

    source: str
    options: ReadOptions
    unit: str = "line"  # what its rows are numbered in: "line" for text, "row" for a sheet
    separator: str | None = None
    spaced: bool = False  # whether spaces set cells apart
    description: dict[str, str] = field(default_factory=lambda: {"format": "text"})
    notices: list[str] = field(default_factory=list)

    def note(self, message: str) -> None:
        """Tell the user of something that was set aside or assumed."""
        self.notices.append(f"{self.source}: {message}")
