"""What becomes of a type that has no codec of ours: an SDK's transformer, or else a pickle."""

from flyte_nb.conversion import registry
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Codec, Site
from flyte_nb.conversion.codecs.pickles import PickleCodec
from flyte_nb.handles import sdk_engines


def fallback_codec(hint: TypeHint, site: Site, cause: str = "", remedy: str = "") -> Codec:
    return sdk_codec(hint, site) or PickleCodec(hint, site, cause, remedy)


def sdk_codec(hint: TypeHint, site: Site, as_record: Codec | None = None) -> Codec | None:
    found = sdk_engines.transformers_for(hint.full, hint.origin, hint.extras)
    registered = sdk_engines.registered()
    registry.assume("the SDKs' transformers", lambda: sdk_engines.registered() == registered)
    if not found:
        return None
    from flyte_nb.conversion.codecs.libraries.sdk_transformers import SdkCodec

    return SdkCodec(hint, site, found, as_record)
