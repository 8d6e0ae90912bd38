"""Every setting of a job, declared once. Flags, job files and the Python functions fill these."""

import datetime
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from daskcluster.errors import InputError, nearest_names
from daskcluster.pipeline.values import (
    ClusterCount,
    CountOrShare,
    Location,
    Locations,
    Names,
    Repeated,
    Share,
    Span,
    span_of,
)


def option(default: Any, placeholder: str, meaning: str, **limits: Any) -> Any:
    """Declare a setting with what `--help` shows for it."""
    return Field(default, title=placeholder, description=meaning, **limits)


class Operation(BaseModel):
    """Where and how a job runs. None of this changes its result."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    scheduler: str = option("auto", "auto|threads|local|ADDRESS", "Where to run.")
    workers: PositiveInt | None = option(None, "N", "Threads or processes of a local run.")
    memory_limit: ByteSize | None = option(None, "SIZE", "Memory per local worker, as in 4GB.")
    overwrite: bool = option(False, "", "Replace OUT if it is an earlier result.")
    dry_run: bool = option(False, "", "Check inputs, output and cluster, and print the plan.")
    report: bool = option(True, "", "Write no report.html.")
    examples: bool = option(True, "", "Show nothing that rests on fewer than three rows.")
    print_json: bool = option(False, "", "Print the summary as JSON.", alias="json")
    quiet: bool = option(False, "", "Show no progress.")
    log_format: Literal["text", "json"] = option("text", "", "The form of progress lines.")


class Gates(BaseModel):
    """What a result must meet to be published."""

    min_rows: PositiveInt | None = option(None, "N", "Gate: the least rows.")
    max_unassigned: Share | None = option(None, "SHARE", "Gate: the greatest share unplaced.")
    min_verdict: Literal["weak", "clear"] | None = option(None, "", "Gate: the least verdict.")
    min_silhouette: float | None = option(None, "S", "Gate: the least silhouette.", ge=-1, le=1)
    max_cluster_share: Share | None = option(None, "SHARE", "Gate: the largest cluster's share.")
    max_drift: float | None = option(None, "SHARE", "Gate: the greatest drift.", ge=0)


class Settings(Gates, Operation):
    """What every command takes."""

    command: ClassVar[str]

    input: Locations
    output: Location = option(..., "OUT", "The folder of the result.")
    seed: NonNegativeInt = option(0, "N", "The same seed repeats a run.", lt=2**32)
    truth: str | None = option(None, "COLUMN", "Known classes: adds ARI, NMI and a crosstab.")
    describe: Names = option([], "A,B", "Columns to profile per cluster, without being features.")
    keep: Names | None = option(None, "A,B", "Input columns to carry into the output [all].")
    block_size: ByteSize | None = option(None, "SIZE", "Data per task, as in 32MB.", ge=1)
    delimiter: str | None = option(None, "CHAR", "CSV: the character between fields.")
    decimal: Literal[".", ","] | None = option(None, "", "CSV: the decimal mark.")
    encoding: str | None = option(None, "NAME", "CSV and text files: such as windows-1252.")
    header_row: NonNegativeInt | None = option(None, "N", "CSV: the line of names; 0 for none.")
    quote_char: str | None = option(None, "CHAR|none", "CSV: the character that quotes a field.")
    _date: str | None = None  # The `--date` of `run`, which is neither a flag nor a job file's key.

    @property
    def date(self) -> str | None:
        return self._date

    def with_date(self, date: datetime.date) -> Self:
        """Return these settings for the run of `date`, by which a glob orders its result."""
        dated = self.model_copy()
        dated._date = date.isoformat()
        return dated

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Return checked settings, or refuse them in one message."""
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values:
            if key not in known:
                raise InputError(
                    f"{cls.command} has no setting {key!r}. {nearest_names(key, known)}"
                )
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ")
            if not problem["loc"]:
                raise InputError(cause) from None
            name = problem["loc"][0]
            if problem["type"] == "missing":
                raise InputError(f"The setting {name!r} is missing. Give it a value.") from None
            raise InputError(f"{name} cannot be {problem['input']!r}: {cause}.") from None


class ClusterSettings(Settings):
    """What every command that finds clusters takes."""

    k: ClusterCount = option(None, "K", "A number of clusters, a range such as 2..12, or auto.")
    method: Literal[
        "kmeans", "ward", "complete", "average", "single", "weighted", "centroid", "median"
    ] = option("kmeans", "", "K-Means, or a hierarchical linkage.")
    cut_distance: PositiveFloat | None = option(None, "D", "Cut a linkage here, in place of -k.")
    max_iter: PositiveInt = option(300, "N", "The most passes of K-Means.")
    fit_sample: PositiveInt | None = option(None, "N", "Fit on N rows, and label all.")
    previous: Location | None = option(
        None, "EARLIER_OUT", "Keep that result's ids and report drift. A glob means its latest."
    )

    @model_validator(mode="after")
    def _has_one_cut(self) -> Self:
        if self.cut_distance is not None and self.method == "kmeans":
            raise ValueError("--cut-distance cuts a hierarchy. Add --method ward, or use -k.")
        if self.k is None and self.cut_distance is None:
            raise ValueError("Say how many clusters to find: -k 20, -k 2..12 or -k auto.")
        if self.k is not None and self.cut_distance is not None:
            raise ValueError("-k and --cut-distance both say where to cut. Give only one.")
        if (
            self.fit_sample
            and self.k not in (None, "auto")
            and span_of(self.k)[1] > self.fit_sample
        ):
            raise ValueError("k is more than --fit-sample. Lower k, or raise the sample.")
        if self.max_drift is not None and self.previous is None:
            raise ValueError("--max-drift needs a result to compare with. Add --previous.")
        return self


class TextSettings(ClusterSettings):
    """Cluster documents by their words."""

    command = "text"

    column: Repeated = option([], "NAME", "The text column. Repeat it to join several.")
    language: str | None = option(None, "L", "For stop words and stemming [from the corpus].")
    stem: bool = option(False, "", "Treat the forms of a word as one term.")
    stop_words: Location | list[str] | None = option(None, "NAME|FILE|none", "Words to ignore.")
    min_df: CountOrShare | None = option(None, "N", "Drop terms in fewer documents (or a share).")
    max_df: CountOrShare | None = option(None, "N", "Drop terms in more documents (or a share).")
    max_features: PositiveInt | None = option(None, "N", "Keep only the N commonest terms.")
    ngrams: Span = option((1, 1), "1..2", "Lengths of the runs of words that count as terms.")
    features: Literal["tfidf", "lsa", "similarity"] = option("tfidf", "", "The space to cluster.")


class TableSettings(ClusterSettings):
    """Cluster the rows of a numeric table, or embedding vectors."""

    command = "table"

    columns: Names = option([], "A,B", "The features: numeric columns, or a column of vectors.")
    scale: Literal["standard", "whiten", "minmax", "robust", "unit", "none"] | None = option(
        None, "", "How to scale features [standard; none for vectors]."
    )
    pca: CountOrShare | None = option(None, "N|FRACTION", "Reduce to components, or a variance.")
    factors: PositiveInt | None = option(None, "N", "Reduce to N varimax factors.")
    weight: str | None = option(None, "COLUMN", "How much each row counts.")
    metric: Literal["euclidean", "cosine"] = option("euclidean", "", "The distance between rows.")
    missing: Literal["skip", "mean"] = option("skip", "", "Leave out rows with gaps, or fill them.")

    @model_validator(mode="after")
    def _linkage_suits_metric(self) -> Self:
        if self.method != "kmeans":
            from daskcluster.cluster.hierarchy import check_linkage

            check_linkage(self.method, self.metric)
        return self


class ImageSettings(ClusterSettings):
    """Find the dominant colours of images or of a table of pixels."""

    command = "image"

    columns: Names = option([], "R,G,B", "The channel columns, or a column of encoded images.")
    value_range: Annotated[Literal["1", "255", "65535"], BeforeValidator(str)] | None = option(
        None, "1|255|65535", "The value of a full channel in a pixel table."
    )
    space: Literal["rgb", "whitened", "oklab"] = option("rgb", "", "The colour space to cluster.")
    per_image: bool = option(False, "", "Find a palette for each image.")
    pixels: bool = option(False, "", "Write a row for each pixel, not each image.")
    recolor: bool = option(False, "", "Also write each image in its palette.")

    @model_validator(mode="after")
    def _own_palettes_are_kmeans(self) -> Self:
        if self.per_image and self.method != "kmeans":
            raise ValueError("--per-image finds its palettes by K-Means. Leave out --method.")
        return self


class AssignSettings(Settings):
    """Label new rows with the model of an earlier result."""

    command = "assign"

    model: Location = option(..., "EARLIER_OUT", "The result to use. A glob means its latest.")
    append: bool = option(False, "", "Add to OUT only the input files that it has not seen.")

    @model_validator(mode="after")
    def _adds_or_replaces(self) -> Self:
        if self.append and self.overwrite:
            raise ValueError("--append adds to OUT and --overwrite replaces it. Give only one.")
        return self


COMMANDS: dict[str, type[Settings]] = {
    settings.command: settings
    for settings in (TextSettings, TableSettings, ImageSettings, AssignSettings)
}
