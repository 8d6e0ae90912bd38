"""The one flow: read, make features, cluster, describe, publish."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from daskcluster.cluster.verdict import judge
from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.scheduler import open_scheduler
from daskcluster.errors import GateError, omit_excerpts
from daskcluster.io.tables import Piece
from daskcluster.metrics.silhouette import estimate_silhouette
from daskcluster.pipeline.checkpoints import Checkpoints
from daskcluster.pipeline.clustering import Clustering, Partition, find_clusters, settle_k
from daskcluster.pipeline.drift import drift_of_rows
from daskcluster.pipeline.examples import Examples, pick_examples
from daskcluster.pipeline.files import write_descriptions
from daskcluster.pipeline.gates import check_gates, failures_in_words
from daskcluster.pipeline.job import Job, open_job
from daskcluster.pipeline.kind import Destination, Features, Json, Labelled, Placement
from daskcluster.pipeline.labels import Part, Written, write_labels
from daskcluster.pipeline.lineage import Lineage, fresh_identities
from daskcluster.pipeline.model import Identities, Model
from daskcluster.pipeline.plan import needs_of, plan_of, require_room
from daskcluster.pipeline.preflight import check_workers
from daskcluster.pipeline.profiles import describe_columns, name_from_profiles
from daskcluster.pipeline.redacted_model import check_redactable
from daskcluster.pipeline.redacted_summary import is_redacted, redact_summary
from daskcluster.pipeline.redaction import Redaction, select_variant
from daskcluster.pipeline.settings import ClusterSettings, Settings
from daskcluster.pipeline.summary import Findings, summarise
from daskcluster.pipeline.tallies import Tallies, count_support, tally
from daskcluster.report.progress import Progress


class Clustered(NamedTuple):
    clustering: Clustering
    tallies: Tallies
    identities: Identities
    facts: Json  # For the summary.


@one_blas_thread()
def run_job(settings: Settings) -> Json:
    """Run a job to its published result, and return the summary; in a dry run, the plan."""
    with Progress(settings.quiet, settings.log_format) as progress, ExitStack() as stack:
        if not settings.examples:
            stack.enter_context(omit_excerpts())
        with progress.stage("read"):
            job = stack.enter_context(open_job(settings))
        standing = None if settings.dry_run else job.standing_summary()
        if standing and (settings.examples or is_redacted(standing)):
            return standing
        with progress.stage("start"):
            needs = needs_of(job)
            where = settings.scheduler, settings.workers, settings.memory_limit
            client = stack.enter_context(open_scheduler(*where, needs.features, needs.worker()))
            check_workers(job, client)
            require_room(needs, client)
        if settings.dry_run:
            return plan_of(job, needs, client)
        pieces = Blocks.of(job.kind.source.pieces, client)
        with progress.stage("features"):
            features = job.kind.make_features(pieces)
        with progress.stage("cluster"):
            clustered = _cluster(job, pieces, features)
        with progress.stage("describe"):
            model, profiles = _describe(job, pieces, features, clustered)
            if not settings.examples:
                check_redactable(model)
            assignment, tallies = clustered.clustering.assignment, clustered.tallies
            examples = pick_examples(features, assignment, tallies.rows, settings.seed)
        with progress.stage("write"):
            written = _write_labels(job, pieces, features, clustered.clustering, model, examples)
        # After the write, so that it overlaps the disk's writeback.
        with progress.stage("quality"):
            quality = _judge(features, clustered.clustering, settings.seed)
        findings = Findings(model, tallies, *quality, profiles, examples, written)
        summary = summarise(job, features.details, findings, clustered.facts)
        summary = summary if settings.examples else redact_summary(summary, findings, job.earlier)
        summary["gates"] = [] if job.has_nothing_new else check_gates(settings, summary)
        readable = write_descriptions(job, summary, features.details, findings, progress)
        if failures := failures_in_words(summary["gates"]):
            raise GateError(
                f"A gate failed, so nothing was published: {failures}. "
                f"The rejected summary is in {job.stage.reject(readable)}."
            )
    return summary


def _cluster(job: Job, pieces: Blocks[Piece], features: Features) -> Clustered:
    settings, earlier, rows = job.settings, job.earlier, features.rows
    if not isinstance(settings, ClusterSettings):
        assert earlier is not None
        clustering = Clustering(earlier.partition, earlier.partition.label(rows), {})
        tallies = tally(features, clustering.assignment, clustering.k)
        drift = drift_of_rows(earlier, tallies, features.details)
        return Clustered(clustering, tallies, earlier.identities, {"drift": drift})

    if features.reasons is None:  # A sample of distinct rows could miss the commonest.
        settings = settings.model_copy(update={"fit_sample": None})
    metric = features.encoder.metric
    k, facts = settle_k(features, settings)
    lineage = Lineage(earlier, pieces, features, settings.seed) if earlier else None
    checkpoints = Checkpoints(job, features.encoder)
    start_for = lineage.start_for if lineage else None
    clustering = find_clusters(rows, metric, settings, k, start_for, checkpoints)
    tallies = tally(features, clustering.assignment, clustering.k)
    if lineage:
        identities, facts["drift"] = lineage.succeed(clustering, tallies)
    else:
        identities = fresh_identities(clustering.partition.centres, tallies.sizes)
    return Clustered(clustering, tallies, identities, facts | clustering.facts)


def _judge(features: Features, clustering: Clustering, seed: int) -> tuple[Any, Any]:
    labelled = features.rows, clustering.labels, clustering.k
    metric = features.encoder.metric
    silhouette = estimate_silhouette(*labelled, metric=metric, seed=seed)
    return silhouette, judge(*labelled, metric=metric, seed=seed)


def _placements(features: Features, clustering: Clustering) -> Blocks[Placement] | None:
    """Return where the input's rows went, if they are the rows that were clustered."""
    return features.reasons.map(Placement.of, clustering.assignment) if features.reasons else None


def _describe(
    job: Job, pieces: Blocks[Piece], features: Features, clustered: Clustered
) -> tuple[Model, list[Json]]:
    clustering, tallies, identities, _ = clustered
    fitting = isinstance(job.settings, ClusterSettings)
    # The encoder may have adapted to the form of this input.
    model = replace(job.earlier, encoder=features.encoder) if job.earlier and not fitting else None
    model = model or Model(
        job.settings.command, features.encoder, clustering.partition, identities, tallies, []
    )
    placements = _placements(features, clustering) or pieces.map(_placed, model)
    input_labels = placements.map(attrgetter("centre"))
    profiles: list[Json] = [{}] * clustering.k
    if names := job.layout.described:
        profiles = describe_columns(job.kind.source, names, pieces, input_labels, clustering.k)
    shown = [_select_profiles(own, job.settings.examples) for own in profiles]
    if not fitting:
        return model, shown
    centres, labels = clustering.partition.centres, clustering.labels
    labelled = Labelled(features, centres, tallies.sizes, labels, pieces, input_labels)
    descriptions, overrides = [], []
    for parts in zip(job.kind.describe(labelled), profiles, identities.ids, strict=True):
        full, redacted = (_name_cluster(*parts, examples) for examples in (True, False))
        descriptions.append(full)
        overrides.append({key: value for key, value in redacted.items() if value != full[key]})
    support = clustering.sample_sizes
    if support is None:
        support = count_support(features, clustering.assignment, tallies)
    return replace(model, descriptions=descriptions, redaction=Redaction(overrides, support)), shown


def _select_profiles(profiles: Json, examples: bool) -> Json:
    return {column: select_variant(own, examples=examples) for column, own in profiles.items()}


def _name_cluster(description: Json, profiles: Json, cluster_id: int, examples: bool) -> Json:
    """Return one variant of a description, named by its profiles or id if it has no name."""
    variant = select_variant(description, examples=examples)
    name = variant["name"] or name_from_profiles(_select_profiles(profiles, examples))
    return variant | {"name": name or f"cluster {cluster_id}"}


def _placed(piece: Piece, model: Model) -> Placement:
    return model.encoder.place(model.encoder.read(piece), model)


def _write_labels(
    job: Job,
    pieces: Blocks[Piece],
    features: Features,
    clustering: Clustering,
    model: Model,
    examples: Examples,
) -> Written:
    source = job.kind.source
    starts = accumulate((piece.rows for piece in source.pieces[:-1]), initial=0)
    no_rows = [np.empty(0, np.int64)] * len(pieces)
    quoted = examples.rows_in_pieces if job.settings.examples and features.reasons else no_rows
    parts = list(map(Part, job.part_urls(), starts, quoted, strict=True))
    placements = Blocks.or_nones(_placements(features, clustering), len(pieces))
    if features.reasons:  # The rows are placed already, so the centres need not travel.
        model = replace(model, partition=Partition(np.empty((0, 0)), model.partition.metric))
    folder = None if job.appended() else job.stage.root
    destination = Destination(folder, 0, job.settings.examples)
    return write_labels(pieces, placements, parts, job.layout, model, destination)
