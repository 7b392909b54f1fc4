"""The estimator that selects a wavelet packet filter bank."""

from typing import Any, Literal

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from mpesr import info
from mpesr._base import parameters
from mpesr._base.errors import check_limit
from mpesr._base.execution import ExecutionContext, get_context
from mpesr._base.typing import Array, ArrayInput, Axes, FloatArray, Matrix
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection import (
    LOSS_NAMES,
    CrossValidation,
    FitResult,
    Fold,
    Frontier,
    Loss,
    Rule,
    Scoring,
    SearchResult,
    SizeCurve,
    SizedEstimator,
    check_on_frontier,
    lazy_on_dask,
    resolve_scoring,
)
from mpesr.gaussian import INFORMATION_KINDS, MAX_PAIRED_CLASSES
from mpesr.wavelet import _packets
from mpesr.wavelet._bank_search import BankSearch, ensure_search_memory
from mpesr.wavelet._filter_bank import PacketTransform, WaveletCandidates, WaveletModel
from mpesr.wavelet._plot import plot_filter_bank
from mpesr.wavelet._winsorize import winsorize_log_energies

DEFAULT_MAX_LEVEL = 6
#: The default limits on the number of bands, and on bands times channels.
DEFAULT_MAX_BANDS, DEFAULT_MAX_FEATURES = 32, 128
MAX_BANDS = 256
#: Under a rare class the error alone is equal at all sizes, which would select one band.
DEFAULT_LOSS: Loss = "error+brier"
#: This fraction of a channel's mean energy is added to each band's, so that log(0) cannot occur.
RELATIVE_ENERGY_OFFSET = 1e-12


def _compute_energy_offset(total_energies: FloatArray, weights: FloatArray | None) -> float:
    """Return RELATIVE_ENERGY_OFFSET times the geometric mean of the positive `total_energies`."""
    is_positive = total_energies > 0
    if not is_positive.any():
        return RELATIVE_ENERGY_OFFSET
    weights = None if weights is None else weights[is_positive]
    geometric_mean = np.exp(np.average(np.log(total_energies[is_positive]), weights=weights))
    return max(float(RELATIVE_ENERGY_OFFSET * geometric_mean), 1e-300)


class WaveletPacketFeatures(
    TransformerMixin,
    SizedEstimator[WaveletCandidates, WaveletModel],
    tag="wavelet_packet_features",
):
    """Select a wavelet packet filter bank, and transform signals to its bands' log energies.

    X has shape (rows, time) or (rows, channels, time). All channels use the same bank.

    Parameters
    ----------
    n_bands : "cv" or int, default="cv"
        The number of bands. "cv" selects it by cross-validation.
    wavelet : str or pywt.Wavelet, default="db8"
        It must be orthogonal.
    max_level : int, optional
        Each signal is padded with its mean to a multiple of ``2**max_level``. By default 6, or less
        for short signals, or more if `n_bands` or `max_bands` requires it.
    search : {"joint", "additive"}, default="joint"
        "joint" scores all bands together. "additive" scores each split independently and prunes
        exactly; it is faster, but ignores redundancy between bands.
    sampling_rate : float, optional
        In hertz.
    max_bands : int, optional
        The frontier's largest size: by default an integer `n_bands`, or else 32, or fewer with
        more than four channels.
    cv, rule, scoring, random_state, n_jobs, verbose
        As for `MIProjection`. The validation loss is that of the Gaussian plug-in classifier;
        ``scoring="auto"`` is the sum of its error and Brier score.

    Attributes
    ----------
    bands_ : ndarray of shape (n_bands_, 2)
        Each band's lowest and highest frequency, in ascending order. The unit is hertz, or cycles
        per sample if `sampling_rate` is None.
    n_bands_, max_level_ : int
    information_, information_kind_, frontier_, classes_
        As for `MIProjection`.

    See Also
    --------
    mpesr.wavelet.packet_energies : The energies of all nodes of the packet tree.

    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(60) % 2
    >>> X = np.sin(np.outer(0.2 + 0.4 * y, np.arange(256))) + rng.normal(size=(60, 256))
    >>> mpesr.WaveletPacketFeatures(4, sampling_rate=800).fit(X, y).bands_[:, 1]
    array([ 50., 100., 200., 400.])
    """

    _size_parameter = "n_bands"

    def __init__(
        self,
        n_bands: int | Literal["cv"] = "cv",
        *,
        wavelet: Any = "db8",
        max_level: int | None = None,
        search: Literal["joint", "additive"] = "joint",
        sampling_rate: float | None = None,
        max_bands: int | None = None,
        cv: CrossValidation = "auto",
        rule: Rule = "auto",
        scoring: Scoring = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_bands = n_bands
        self.wavelet = wavelet
        self.max_level = max_level
        self.search = search
        self.sampling_rate = sampling_rate
        self.max_bands = max_bands
        self.cv = cv
        self.rule = rule
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _read_features(self, X: ArrayInput) -> tuple[FeatureSchema, Matrix]:
        """Return the schema of the time axis, and X with shape (n_rows, n_channels, n_times)."""
        flattened, channel_count = _packets.flatten_channels(X)
        schema, signals = FeatureSchema.fit_numeric(InputTable(flattened))
        return schema, signals.reshape(-1, channel_count or 1, schema.n_features)

    def _check_limits(self, channel_count: int, signal_length: int) -> tuple[int, int]:
        """Return `max_level` and `max_bands`, checked and with their defaults resolved."""
        size = self._get_requested_size()
        default = size or min(DEFAULT_MAX_BANDS, max(4, DEFAULT_MAX_FEATURES // channel_count))
        max_bands = parameters.check_optional_integer("max_bands", self.max_bands, default)
        max_bands = max(max_bands, size or 1)
        max_level = self.max_level
        if max_level is None:
            required_level = (max_bands - 1).bit_length() if size or self.max_bands else 0
            level_limit = min((signal_length - 1).bit_length(), _packets.MAX_LEVEL)
            # At default_level, each of the narrowest bands has at least four coefficients.
            default_level = min(DEFAULT_MAX_LEVEL, signal_length.bit_length() - 3)
            max_level = max(1, default_level, min(required_level, level_limit))
        max_level = _packets.check_level("max_level", max_level, signal_length)
        max_bands = min(max_bands, 2**max_level)
        check_limit("bands", max_bands, MAX_BANDS)
        return max_level, max_bands

    def _fit_packet_transform(
        self, data: TrainingSet, max_level: int, context: ExecutionContext
    ) -> tuple[PacketTransform, FloatArray]:
        """Return the transform, and the log energies, of shape (n_rows, n_channels, n_nodes)."""
        sampling_rate = self.sampling_rate
        if sampling_rate is not None:
            sampling_rate = parameters.check_number("sampling_rate", sampling_rate, 1e-100, 1e100)
        filters, nodes = _packets.get_filters(self.wavelet), _packets.list_nodes(max_level)
        signals = data.matrix.reshape(-1, data.schema.n_features)
        with data.schema.label_errors():
            energies = _packets.compute_energies(
                context, signals, filters, max_level, nodes, pad_with_mean=True
            )
        energies = energies.reshape(len(data.matrix), -1, len(nodes))
        weights = None if data.weights is None else data.weights[data.rows]
        offsets = [_compute_energy_offset(each, weights) for each in energies[data.rows, :, 0].T]
        transform = PacketTransform(
            filters, max_level, np.array(offsets), sampling_rate, pad_with_mean=True
        )
        return transform, transform.convert_to_log(energies)

    def _search_sizes(
        self, data: TrainingSet, folds: list[Fold], context: ExecutionContext
    ) -> SearchResult[WaveletCandidates]:
        method = parameters.check_option("search", self.search, ("joint", "additive"))
        loss, dataset = (
            resolve_scoring(self.scoring, DEFAULT_LOSS),
            data.to_classification_dataset(),
        )
        _, channel_count, signal_length = data.matrix.shape
        max_level, max_bands = self._check_limits(channel_count, signal_length)
        check_limit("classes", dataset.n_classes, MAX_PAIRED_CLASSES)
        ensure_search_memory(dataset.n_classes, channel_count, max_level)

        transform, features = self._fit_packet_transform(
            data, max_level, context.without_progress()
        )
        winsorize_log_energies(features, data)
        search = BankSearch(context, dataset._replace(matrix=features), max_level)
        search_banks = search.search_joint if method == "joint" else search.search_additive
        bands, *fold_bands = search_banks([data.rows, *(fold.train for fold in folds)], max_bands)
        banks = search.create_filter_banks(data.rows, bands)
        fold_losses = [
            search.compute_losses(fold, each, loss)
            for fold, each in zip(folds, fold_bands, strict=True)
        ]

        class_entropy = info.entropy(np.bincount(data.target, data.weights))
        frontier = Frontier(
            np.arange(1, max_bands + 1),
            class_entropy - np.array([bank.information for bank in banks]),
            size_name="bands",
            risk_name="H(Y) - pairwise",
            loss_name=LOSS_NAMES[loss],
        )
        return SearchResult(
            WaveletCandidates(transform, banks), [SizeCurve(frontier, fold_losses, loss=loss)]
        )

    def _extract_model(self, candidates: WaveletCandidates, size: int) -> WaveletModel:
        check_on_frontier(size, len(candidates.banks), "max_bands")
        return WaveletModel(candidates.transform, candidates.banks[size - 1])

    def _validate_fit(self, fit: FitResult[WaveletCandidates, WaveletModel]) -> None:
        if not (
            isinstance(fit.model, WaveletModel)
            and isinstance(fit.candidates, WaveletCandidates | None)
        ):
            raise ValueError("the stored fitted state is not that of WaveletPacketFeatures")
        for transform in (fit.model.transform, (fit.candidates or fit.model).transform):
            _packets.check_level("max_level_", transform.max_level, fit.schema.n_features)

    @property
    def bands_(self) -> FloatArray:
        model = self._get_fit().model
        edges = _packets.compute_band_edges(model.bank.bands.tolist())
        return edges * (model.transform.sampling_rate or 1)

    @property
    def n_bands_(self) -> int:
        return len(self._get_fit().model.bank.bands)

    @property
    def max_level_(self) -> int:
        return self._get_fit().model.transform.max_level

    @property
    def information_(self) -> float:
        return self._get_fit().model.bank.information

    @property
    def information_kind_(self) -> str:
        self._get_fit()
        return INFORMATION_KINDS["pairwise"]

    @lazy_on_dask
    def transform(self, X: ArrayInput) -> FloatArray:
        """Return the log energy of each band in each channel.

        Parameters
        ----------
        X : array-like or Dask array of shape (n_rows, n_times) or (n_rows, n_channels, n_times)

        Returns
        -------
        features : ndarray of shape (n_rows, n_channels * n_bands_)
            The bands of the first channel, then those of the second, and so on.

        Raises
        ------
        ValueError
            If the number of channels or the signal length differs from that in `fit`.
        """
        fit = self._get_fit()
        transform, bands = fit.model.transform, fit.model.bank.bands.tolist()
        flattened, channel_count = _packets.flatten_channels(X)
        signals = self._encode_features(flattened)
        if (channel_count or 1) != transform.channel_count:
            raise ValueError(
                f"X has {channel_count or 1} channels, but the model expects "
                f"{transform.channel_count}"
            )
        with fit.schema.label_errors():
            energies = _packets.compute_energies(
                get_context(self.n_jobs),
                signals,
                transform.filters,
                transform.max_level,
                bands,
                pad_with_mean=transform.pad_with_mean,
            )
        energies = energies.reshape(-1, transform.channel_count, len(bands))
        return transform.convert_to_log(energies).reshape(len(energies), -1)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return each band's frequency range, prefixed by the channel if there are several."""
        # The result is discarded; the call validates input_features.
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names = [f"band_{low:.8g}_{high:.8g}" for low, high in self.bands_]
        channel_count = self._get_fit().model.transform.channel_count
        if channel_count > 1:
            names = [f"channel{index}_{name}" for index in range(channel_count) for name in names]
        return np.array(names, object)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the bank, and each split's information gain given the splits before it.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        ax : matplotlib.axes.Axes
        """
        model = self._get_fit().model
        return plot_filter_bank(model.bank, model.transform.sampling_rate, ax)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
