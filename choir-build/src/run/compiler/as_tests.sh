#!/bin/sh
# Wraps rustc for the device pass: where cargo asks for a static library, it puts the bitcode of the crate's tests there.
# Cargo cannot ask for that itself. It links tests, and rustc links none to crates that abort on a panic.
case " $* " in
*" --crate-type staticlib --emit="*) ;;
*) exec "$@" ;;
esac

previous=
for argument; do
    shift
    case $previous in
    --crate-name) name=$argument ;;
    --out-dir) folder=$argument ;;
    --target) target=$argument ;;
    -C) case $argument in extra-filename=*) suffix=${argument#*=} ;; esac ;;
    esac
    case $previous:$argument in
    *:--crate-type | --crate-type:* | *:--emit=*) ;;
    *) set -- "$@" "$argument" ;;
    esac
    previous=$argument
done

case $target in
*-msvc) library=$name$suffix.lib ;;
*) library=lib$name$suffix.a ;;
esac
"$@" --test --emit=dep-info,obj -Cpanic=unwind -Ccodegen-units=1 && mv "$folder/$name$suffix.o" "$folder/$library"
