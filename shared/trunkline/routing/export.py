"""Export a model of the hub to ONNX, for those who can get only its safetensors.

    python -m trunkline.routing.export multilingual

It needs `torch`, `transformers` and `onnxscript`, which routing itself does not.
"""

import argparse
import shutil
import tempfile
from importlib import import_module
from pathlib import Path

from trunkline.routing.encoder import MAX_TOKENS, NAMES, VOCABULARY, WEIGHTS, exported


def export(model: str, folder: Path) -> None:
    """Write what `load_encoder` reads. The weights appear last, and whole."""
    torch, transformers = import_module("torch"), import_module("transformers")
    hub = import_module("huggingface_hub")
    network = transformers.AutoModel.from_pretrained(model, attn_implementation="eager").eval()
    inputs = {name: torch.ones(2, 8, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
    shape = {0: torch.export.Dim("texts"), 1: torch.export.Dim("tokens", max=MAX_TOKENS)}
    program = torch.onnx.export(
        network, kwargs=inputs, dynamic_shapes=dict.fromkeys(inputs, shape), verbose=False
    )
    (folder / WEIGHTS).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(hub.hf_hub_download(model, VOCABULARY), folder / VOCABULARY)
    with tempfile.TemporaryDirectory(dir=folder) as draft:
        program.save(Path(draft, "model.onnx"), external_data=False)
        Path(draft, "model.onnx").replace(folder / WEIGHTS)


def main() -> None:
    parser = argparse.ArgumentParser(description="Export an encoder to ONNX.")
    parser.add_argument("model", help="multilingual, or a name on the hub")
    parser.add_argument("folder", nargs="?", type=Path, help="by default, in the hub's cache")
    given = parser.parse_args()
    model = NAMES.get(given.model, given.model)
    try:
        export(model, given.folder or exported(model))
    except ModuleNotFoundError as error:
        parser.exit(1, f"{error}: pip install torch transformers onnxscript\n")
    except OSError as error:
        parser.exit(1, f"cannot export {model}: {error}\n")
    setting = given.folder.resolve() if given.folder else given.model
    parser.exit(0, f"Exported. Set routing.encoder to {setting}\n")


if __name__ == "__main__":
    main()
