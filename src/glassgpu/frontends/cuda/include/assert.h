// NVRTC builds in assert.
#pragma once
