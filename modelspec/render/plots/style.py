"""The house style: Okabe and Ito's colours, which stay apart under colour blindness, on quiet axes."""

from textwrap import wrap

from modelspec.render.plots.marks import ALERT, INK, MUTED

WIDTH = 7.0  # inches: the text of a page
_PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#6B6B6B", "#F0E442")
_FIXED = {INK: "#1F1F1F", MUTED: "#8A8A8A", ALERT: "#D55E00"}
_SHAPES = "os^Dv<>p"  # so that groups differ in grey print too

# For Chinese, Japanese and Korean, which matplotlib's own font lacks: the usual ones of Linux, macOS and Windows.
FALLBACKS = (
    "Noto Sans CJK JP",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
    "NanumGothic",
    "Arial Unicode MS",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
)

SETTINGS = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a column's name is a dollar
    "text.color": _FIXED[INK],
    "figure.dpi": 200,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.07,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.7,
    "axes.axisbelow": True,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlepad": 5,
    "axes.formatter.limits": (-5, 8),
    "axes.formatter.offset_threshold": 6,
    "grid.color": "#EBEBEB",
    "grid.linewidth": 0.6,
    "xtick.color": "#555555",
    "ytick.color": "#555555",
    "xtick.labelcolor": "#333333",
    "ytick.labelcolor": "#333333",
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.title_fontsize": 9,
    "legend.handlelength": 1.6,
    "svg.fonttype": "none",
    "svg.hashsalt": "modelspec",
    "pdf.fonttype": 42,  # journals refuse Type 3
}
# Without a date, the same plot is the same bytes.
METADATA: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def colour(tone: int) -> str:
    return _FIXED[tone] if tone < 0 else _PALETTE[tone % len(_PALETTE)]


def shape(tone: int) -> str:
    return _SHAPES[max(tone, 0) % len(_SHAPES)]


def fitted(text: str, width: float, lines: int = 2) -> str:
    """Wrapped to so many characters, cut short past so many lines, and without what cannot be printed."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    return "\n".join(wrap(printable, max(int(width), 4), max_lines=lines, placeholder="…"))
