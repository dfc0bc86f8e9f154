"""The registers and the weight image's records, for the C driver and for the manual."""

import sys
from collections.abc import Iterator

from piq_hw.formats.catalogue import BLOCK
from piq_hw.fpga import weights
from piq_hw.hardware.registers import ERROR_TEXTS, IDENTITY_WORD, QUEUE_JOBS, REGISTERS, Error
from piq_hw.runtime.header import c_struct


def registers_header() -> str:
    numbers = {"IDENTITY_WORD": IDENTITY_WORD, "QUEUE_JOBS": QUEUE_JOBS, "BLOCK": BLOCK}
    numbers |= {"MAGIC": weights.MAGIC, "VERSION": weights.VERSION}
    numbers |= {f"ERROR_{error.name}": error.value for error in Error}
    texts = ", \\\n".join(f'    "{ERROR_TEXTS[error]}"' for error in Error)
    lines = [
        "/* Generated from the Python declarations by scripts/update-generated. */",
        "#ifndef PIQ_FPGA_REGISTERS_H\n#define PIQ_FPGA_REGISTERS_H\n\n#include <stdint.h>\n",
        *(f"#define PIQ_FPGA_{name} {value}u" for name, value in numbers.items()),
        f"#define PIQ_FPGA_ERROR_TEXTS {{ \\\n{texts}}}",
        *_register_lines(),
        *c_struct("piq_fpga_header", weights.HEADER),
        *c_struct("piq_fpga_matrix", weights.MATRIX),
        *c_struct("piq_fpga_job", weights.JOB),
        "\n#endif\n",
    ]
    return "\n".join(lines)


def _register_lines() -> Iterator[str]:
    for register in REGISTERS:
        prefix = f"#define PIQ_FPGA_{register.name.upper()}"
        yield f"\n{prefix} 0x{register.offset:02X}u /* {register.meaning} */"
        for field in register.fields:
            name = f"{prefix}_{field.name.upper()}"
            yield f"{name}_SHIFT {register.shifts[field.name]} /* {field.meaning} */"
            yield f"{name}_MASK 0x{(1 << field.bits) - 1:X}u"


def registers_manual() -> str:
    lines = ["| offset | register | access | bits | meaning |", "|---|---|---|---|---|"]
    for register in REGISTERS:
        access = register.access.replace("both", "read, write")
        lines.append(
            f"| 0x{register.offset:02X} | `{register.name}` | {access} | | {register.meaning} |"
        )
        for field in register.fields:
            low = register.shifts[field.name]
            bits = f"{low + field.bits - 1}..{low}" if field.bits > 1 else low
            lines.append(f"| | | | {bits} | `{field.name}`: {field.meaning} |")
    lines += ["", "| `status.error` | cause |", "|---|---|"]
    lines += [f"| {error.value} | {ERROR_TEXTS[error]} |" for error in Error]
    return (
        "# The accelerator's registers\n\n"
        "Each has 32 bits and is written whole; other offsets read as zero. "
        "[The accelerator](accelerator.md)\nsays how to use them. "
        "`scripts/update-generated` writes this page and the C header.\n\n"
        + "\n".join(lines)
        + "\n"
    )


if __name__ == "__main__":
    sys.stdout.write(registers_manual() if sys.argv[1:] == ["manual"] else registers_header())
