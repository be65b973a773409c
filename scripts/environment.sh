# Sourced by the other scripts from the project's root: make .venv, install the project with the
# extras in $1 (further arguments go to pip), and put it first on the PATH. It installs again only
# when pyproject.toml has changed.
venv=${VENV:-.venv}
[ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
if ! cmp -s pyproject.toml "$venv/installed-${1:-base}"; then
    echo "Installing into $venv. The first time takes a few minutes." >&2
    "$venv/bin/python" -m pip install --quiet --editable ".${1:+[$1]}" "${@:2}"
    cp pyproject.toml "$venv/installed-${1:-base}"
fi
export PATH="$PWD/$venv/bin:$PATH"
