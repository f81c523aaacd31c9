// bool is part of C++.
#pragma once
