"""Not imported: `minimize.tracing` puts this text in front of a script. It must work on Python 3.7."""

# mypy: ignore-errors


def _make_recorder():
    import json
    import os
    import sys

    most_visits = 16  # a long loop must not flood the output
    visits, last = {}, {}

    def describe_tensor(value, torch):
        extremes, unusual = [], ""
        if value.numel() and type(value).__name__ != "FakeTensor" and not value.is_meta:
            if value.is_floating_point() and not value.isfinite().all():
                unusual = "nan" if value.isnan().any() else "inf" if value.max() > 1e4 else "-inf"
            elif "int" in str(value.dtype):
                extremes = [int(value.long().min()), int(value.long().max())]  # most unsigned types have no min
        shape = [int(size) for size in value.shape]
        return [shape, str(value.dtype)[6:], int(value.requires_grad), value.device.type, extremes, unusual]

    def describe(value):
        torch = sys.modules.get("torch")
        if value is None or type(value) in (bool, int, float, str):
            return {"=": repr(value)[:200]}
        if isinstance(value, (tuple, list)):
            sizes = type(value).__name__ in ("tuple", "Size") and all(type(item) is int for item in value)
            return {"=": repr(tuple(value))[:200]} if sizes else "sequence"
        if torch and isinstance(value, (torch.dtype, torch.device)):
            return {"=": str(value) if isinstance(value, torch.dtype) else repr(str(value))}
        if torch and type(value).__name__ in ("Tensor", "Parameter", "FakeTensor"):
            plain = value.layout == torch.strided and not value.is_quantized
            return describe_tensor(value, torch) if plain else "object"
        if torch and isinstance(value, torch.nn.Module):
            return "sequence" if hasattr(value, "__len__") and not hasattr(value, "keys") else "module"
        return "object"

    def record(number, *value):
        visits[number] = visits.get(number, 0) + 1
        if visits[number] <= most_visits:
            try:
                text = json.dumps(describe(value[0]), separators=(",", ":")) if value else ""
            except Exception:  # noqa: BLE001 (a batched or symbolic tensor refuses in many ways)
                text = '"object"'
            if not value or last.get(number) != text:
                last[number] = text
                os.write(1, f"\n@{number} {text}\n".encode())  # unbuffered, since the script may crash
        return value[0] if value else None

    return record


_record = _make_recorder()
