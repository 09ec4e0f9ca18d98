#!/usr/bin/env bash
# Writes what a user could keep from one release: usage `write.sh FOLDER`, with that release's
# `lanefold` and `python` on the PATH. Files once written never change: later builds must open them.
set -euo pipefail
cd "$1"

lanefold explain kernels.py gather --source ir >gather.ir
lanefold explain kernels.py smooth --source ir >smooth.ir
lanefold explain kernels.py gather --source lower-checks >gather.cpu.ir
lanefold explain kernels.py energy --target cortex-m55 --source predicate-tails >energy.cortex-m55.ir
lanefold explain kernels.py energy --target sve --source predicate-tails >energy.sve.ir
lanefold explain kernels.py gather --target vulkan --source close-launches >gather.vulkan.ir
lanefold explain kernels.py energy --target sm_86 --source close-launches >energy.sm_86.ir
lanefold opt forms.ir --passes simplify >forms.simplified.ir
lanefold opt forms.ir --passes lower-for >forms.while.ir

lanefold compile kernels.py gather smooth energy --target x86-64-v2 -o .
rm ./*.o

# The stand-in driver runs the LLVM module behind a cubin.
kept=$(mktemp -d)
LANEFOLD_CUDA_KEEP=$kept lanefold compile kernels.py gather --target sm_86 -o .
mv "$kept"/*.ll gather.ll
rm -r "$kept"

python - <<'END'
import pickle, runpy
import lanefold as lf

with open("shade.pickle", "wb") as file:
    names = runpy.run_path("kernels.py")
    pickle.dump(lf.kernel(names["shader"](0.25), math="reproducible", threads=2), file)
END
