/* A Python module whose `total` forgets to release a list, unless FIXED is defined. */
#include <Python.h>

static PyObject *total(PyObject *module, PyObject *numbers)
{
    (void)module;
    PyObject *copy = PySequence_List(numbers);
    if (!copy)
        return NULL;
    long sum = 0;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(copy); i++)
        sum += PyLong_AsLong(PyList_GET_ITEM(copy, i));
#ifdef FIXED
    Py_DECREF(copy);
#endif
    return PyLong_FromLong(sum);
}

PyMODINIT_FUNC PyInit_sums(void)
{
    static PyMethodDef methods[] = {{"total", total, METH_O, NULL}, {0}};
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "sums", .m_methods = methods};
    return PyModuleDef_Init(&module);
}
