#!/usr/bin/env bash
# Uses a wheel, and the C++ package of build/release, as someone without the checkout would.
set -euo pipefail

wheel=$(realpath "$1")
root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The wheel's programs see no variable of ours, and no compiler.
bare() { env -i HOME="$work" PATH="$work/env/bin" "$@"; }

python -m venv --without-pip env
python -m pip --python env/bin/python install -q --no-compile "$wheel" pillow
package=$(echo "$work"/env/lib/python*/site-packages/lanefold)

echo "It needs only the C and C++ libraries, and shows nothing of LLVM."
libraries=$(ldd "$package"/*.so "$package/lanefold" | awk '$2 == "=>" { print $3 }')
symbols=$(nm -DC --defined-only "$package/liblanefold.so")
if grep -Ev "^$work/|/lib(c|m|z|stdc\+\+|gcc_s)\.so" <<<"$libraries"; then exit 1; fi
if grep -E '^[0-9a-f]+ . (llvm::|LLVM|isl_|spv)' <<<"$symbols"; then exit 1; fi
test -e "$package/py.typed" -a -e "$package/_native.pyi"

echo "The README's example:"
awk '/^```python/ { inside = 1; next } inside && /^```/ { exit } inside' "$root/README.md" >example.py
grep -q lanefold example.py
bare python example.py

echo "The command line:"
echo 'def double(a): a *= 2' >double.py
bare lanefold explain double.py double --signature 'f32[::1]' | grep vectorized

echo "The demo:"
cp "$root/examples/demo.py" .
python -c 'import skimage.data, PIL.Image; PIL.Image.fromarray(skimage.data.camera()).save("in.png")'
bare python demo.py in.png >demo.txt
head -n 5 demo.txt

echo "A CMake project:"
cmake --install "$root/build/release" --prefix prefix >/dev/null
cmake -S "$root/tests/install/consumer" -B consumer -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build consumer >/dev/null
diff <(bare consumer/consumer) <(printf '12\nline 1\n')
bare prefix/bin/lanefold --version
