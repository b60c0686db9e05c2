// A stand-in for the vendor's header, written for these tests. It is not that header, and shows nothing about it.
//
// It defines all that choir's C++ names, and runs it on the host. It keeps the rules of docs/ascend.md, and shares no
// code with choir: a rule for types fails the build, and any other stops the program.

#pragma once

#include "stand-in/cores.hpp"
#include "stand-in/operations.hpp"
#include "stand-in/pipes.hpp"
